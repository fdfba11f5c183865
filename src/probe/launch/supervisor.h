// The probe's side of wire/launch.h.
#pragma once

#include <stdbool.h>

/** Notes the supervisor's address, if the environment has one: the job may change that later. */
bool supervisor_find(void);

/** Whether the job was launched. The supervisor may have gone since. */
bool supervisor_is_known(void);

/** Sends `fd` and waits for the welcome. False if none came. */
bool supervisor_greet(int fd, bool is_fork);

bool supervisor_traces_forks(void);
