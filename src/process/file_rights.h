// Opening a file whose path a job has chosen, with no more rights than the job has.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/** Read while the process lives, since it may have ended when they are needed. Zeroed: none. */
struct file_rights {
    pid_t pid;
    uid_t user;
    gid_t group;
    bool has_own_root; // as in a container
};

struct file_rights file_rights_of(pid_t pid);

/**
 * Opens a regular file on a disk for reading: within the process's root, as its user and main
 * group. -1 on failure.
 */
int file_rights_open(const struct file_rights *rights, const char *path);
