// How much memory a process could still take.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

#define HEADROOM_MINIMUM (INT64_C(512) << 20)

/**
 * NULL while the host and each memory cgroup above the process have HEADROOM_MINIMUM available;
 * otherwise which of them is short, by how much, and the remedy. Cheap enough for ten calls a
 * second.
 */
struct error *headroom_check(pid_t pid);

/** The least that is available, in bytes. */
int64_t headroom_available(pid_t pid);

struct cgroup;

/** What one group's own limit leaves available, counting its file cache; INT64_MAX without one. */
int64_t headroom_of_group(const struct cgroup *group);
