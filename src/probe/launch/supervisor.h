// The probe's side of wire/launch.h.
#pragma once

#include <stdbool.h>

/** Notes the supervisor's address, if the environment has one: the job may change that later. */
bool supervisor_find(void);

/** Sends `fd` and waits for the welcome. False if none came. */
bool supervisor_greet(int fd, bool is_fork);

bool supervisor_traces_forks(void);
