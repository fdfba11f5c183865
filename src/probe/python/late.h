// A capture that begins before the job's imports learns only later of its rank, its torch and the
// function that is its step. So the job is surveyed again when code runs that suggests an answer.
#pragma once

#include <stdbool.h>

#include "probe/python/roles.h"

/** Whether the step entry has yet to be defined. */
extern _Atomic bool late_awaits_entry;

/** `missing_entry` is what --step-entry says, or NULL. All but late_is_due need the GIL. */
void late_begin(bool is_early, const char *missing_entry);

/** For each function as it is first seen. */
void late_notice(py_object *code, const struct role *role);

/** On the job's thread: if this may be the step entry's first call, waits for a survey. */
void late_await_entry(py_object *code);

bool late_is_due(void);

/** On the probe's thread. */
void late_survey(void);
