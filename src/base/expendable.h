// A child process for calls that may never return.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/** Like fork. The child has no file but `kept`, which may be -1, and ends with the calling thread.
 */
pid_t expendable_fork(const char *name, int kept);

bool expendable_is_alive(pid_t child);

/** Kills it, and waits only briefly. */
void expendable_end(pid_t child);
