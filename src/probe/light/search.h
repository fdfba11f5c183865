// Finding and wrapping the Python functions that are steps. That needs the GIL, which the job may
// hold for any length of time, so it is the work of a thread that nothing waits for.
#pragma once

#include <stdbool.h>

#include "wire/shared.h"

struct search_result {
    bool has_wrapped;
    char problem[WIRE_TEXT_SIZE]; // why steps are missed; may be empty
};

/**
 * Looks for MODULE:FUNCTION or, if that is empty, for those of known engines and of compiled
 * optimizers. False while the last search is under way, or if the job runs no Python.
 */
bool search_begin(const char *step_entry);

/** Meanwhile the problem in shared memory is the search's to write. */
bool search_is_running(void);

/** True, once, when that search has ended. */
bool search_take_result(struct search_result *result);

void search_in_child(void);
