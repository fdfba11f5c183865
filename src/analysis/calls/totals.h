// Counts and times of calls by symbol, added up over threads and processes.
#pragma once

#include "analysis/activity.h"

struct total {
    uint64_t count;
    int64_t total, self;
    int64_t gpu;     // of the work launched inside it, at any depth
    int64_t own_gpu; // likewise, less that inside another call of the chosen kinds
    bool gpu_known;
    uint8_t kind;
};

struct totals_request {
    uint64_t kinds;
    bool repeats_recursion;   // a call nested in itself adds its time again
    const bool *counts_waits; // by track; NULL for all
};

/** *out is an array by symbol, to be freed. */
struct error *totals_read(const struct trace *trace, struct totals_request request,
                          struct total **out);
