#pragma once

#include "process/maps.h"

/**
 * Opens the very file that a process has mapped, even if that is in a container or deleted; never
 * one of the same name. -1 on failure.
 */
int mapped_file_open(pid_t pid, int memory, const struct maps *maps, const struct mapping *mapping);

/** `size` is 1024 at most. */
bool file_starts_with(int fd, const void *head, size_t size);
