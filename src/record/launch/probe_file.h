// The probe as a file, for LD_PRELOAD. It stays, since the job may start children long after we
// have gone, and is named after its contents, so that all launches of a version share one.
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/error.h"

/** Finds or makes it. While *hold is open, cleaners of temporary folders leave it alone. */
struct error *probe_file_get(char path[PATH_MAX], int *hold);

/** Whether the `size` bytes name such a file, of any version. */
bool probe_file_is_named(const char *path, size_t size);
