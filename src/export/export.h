// Writes a trace in another tool's format.
#pragma once

#include "trace/trace.h"

struct export_request {
    int fd;           // which the exporter closes
    const char *path; // for messages, and for its suffix
    int32_t rank;     // the only one to write, or UNKNOWN for all processes
};

/** The JSON of PyTorch's profiler, gzipped if the path ends in .gz. */
struct error *export_chrome(const struct trace *trace, struct export_request request);
