// Finding the memory that a loaded probe shares.
#pragma once

#include <sys/types.h>

#include "base/error.h"

/**
 * Opens, for reading and writing, the process's lowest descriptor that is a sealed memfd with the
 * name and size of wire/shared.h. *fd is -1 if there is none.
 */
struct error *probe_memory_open(pid_t pid, int *fd);
