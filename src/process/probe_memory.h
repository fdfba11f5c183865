// Finding the memory that a loaded probe shares.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "wire/shared.h"

/**
 * Opens, for reading and writing, the process's lowest descriptor that is a sealed memfd with the
 * name and size of wire/shared.h. *fd is -1 if there is none.
 */
struct error *probe_memory_open(pid_t pid, int *fd);

/** The same, and for a launched process that has closed it, its supervisor's copy. */
struct error *probe_memory_find(pid_t pid, int *fd);

/** Opens our own descriptor anew, with locks of its own, if it is such a memfd; else -1. */
int probe_memory_reopen(int fd);

/** Whether the process still runs the program whose probe made `fd`. */
bool probe_memory_is_in_use(pid_t pid, int fd);

/** Whether the process has a probe that has finished starting. */
bool probe_is_running(pid_t pid);

/** Whether somebody else holds that lock on what probe_memory_open gave. */
bool probe_memory_is_locked(int fd, enum wire_lock which);

/** Opens the process's descriptor `number` if it is the torch engine's memfd; else -1. */
int probe_memory_open_output(pid_t pid, int number);
