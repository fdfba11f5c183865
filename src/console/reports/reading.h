// What the files of the reader's own process share.
#pragma once

#include "trace/trace.h"

struct error *reader_limit(uint64_t memory_bytes, uint64_t file_bytes);

/** Keeps this process to its folder, as far as the kernel can. Before any thread starts. */
void reader_confine(void);

/** Returns only with an error. */
struct error *reader_serve(const struct trace *trace, const char *name);
