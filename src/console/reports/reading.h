// What the files of the reader's own process share.
#pragma once

#include "trace/trace.h"

/** Limits this process's memory and files, and keeps it to its folder. Before any thread starts. */
struct error *reader_confine(uint64_t memory_bytes, uint64_t file_bytes);

/** Returns only with an error. */
struct error *reader_serve(const struct trace *trace, const char *name);
