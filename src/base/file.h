// Writing to files that block. On failure these set errno and leave the wording to their callers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool file_write(int fd, const void *data, size_t size);

/** All of `from`, wherever its position is. */
bool file_copy(int from, int to);
