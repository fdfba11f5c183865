// The control groups of a process, in version 1, version 2 or a mix.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

struct cgroup {
    char folder[PATH_MAX];
    size_t mount_length; // the part of the folder that is the mount point
    bool version_1;
    bool is_pattern; // only from cgroup_parse: * stands for each name that our namespace hides
};

/** The group that `controller` applies to the process. False if it is not mounted here. */
bool cgroup_find(pid_t pid, const char *controller, struct cgroup *out);

/** The same from the text of /proc/PID/cgroup and of our mountinfo, both of which it cuts up. */
bool cgroup_parse(char *groups, char *mounts, const char *controller, struct cgroup *out);

/** Moves to the parent group; false at the top. */
bool cgroup_ascend(struct cgroup *group);

bool cgroup_is_frozen(pid_t pid);
