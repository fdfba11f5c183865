#pragma once

#include <stdbool.h>

/** Whether the process has seccomp filters beyond the supervisor's: one may kill for any call. */
bool sandbox_is_own(void);

/** Whether there is any seccomp filter. */
bool sandbox_exists(void);
