// Makes a launcher start each of its processes through 'gputap node'.
#pragma once

#include "base/error.h"
#include "process/target.h"

enum launcher {
    LAUNCHER_MPIRUN,
    LAUNCHER_RAY_DRIVER,
    LAUNCHER_RAY_SUBMIT,
    LAUNCHER_RAY_START,
};

/** Sets what the launcher needs in our environment. `self` is this program's path. */
struct error *launcher_prepare(enum launcher launcher, const char *self, const char *ticket);

/** Ray's own daemons, which are no part of any job. */
bool is_ray_service(const struct target *target);
