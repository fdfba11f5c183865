// An output file that takes its name only once it is whole, so that a failure loses nothing.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct new_file {
    int fd;      // the caller closes it
    char *draft; // its name for now; NULL for a pipe or device, which is written directly
    char *path;  // with links followed
};

/** An error if there is a file at `path` and `force` is not set. */
struct error *new_file_check(const char *path, bool force);

/** Fills a zeroed new_file; only one may be open at a time. */
struct error *new_file_open(const char *path, bool force, struct new_file *file);

struct error *new_file_commit(struct new_file *file);

/** Removes the draft, unless it was committed. */
void scoped_new_file(struct new_file *file);

/** Copies all of `from`. Takes over `to`, which messages call `path`. */
struct error *copy_and_close(int from, int to, const char *path);
