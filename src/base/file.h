// Files and folders. On failure these set errno and leave the wording to their callers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

/** To a file that blocks. */
bool file_write(int fd, const void *data, size_t size);

/** All of `from`, wherever its position is. */
bool file_copy(int from, int to);

bool file_is_regular(const char *path);

/**
 * Makes the folders up to the path's last slash, for this user alone. `made`, which may be NULL, is
 * called for each that is new, and ends it by returning false.
 */
bool file_make_parents(const char *path, bool (*made)(const char *folder));

/** Lets this process, and its later children, open as many files as it may. */
void file_raise_limit(void);
