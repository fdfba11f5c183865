// Opens traces of any format. A path is a file, or a folder of them.
#pragma once

#include "trace/trace.h"

/** Foreign files are converted into a temporary file that has no name. The caller owns *out. */
struct error *import_open(const char *const *paths, size_t count, struct trace **out);

/** Like import_open, for foreign files alone. *fd is their .tap file, until the trace is closed. */
struct error *import_convert(const char *const *paths, size_t count, struct trace **out, int *fd);
