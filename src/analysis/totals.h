// Counts and times by symbol, added up over threads and processes.
#pragma once

#include "analysis/calls.h"

struct total {
    uint64_t count;
    int64_t total, self, gpu;
    bool gpu_known;
    uint8_t kind;
};

/** An array by symbol, to be freed. NULL when out of memory. */
static inline struct total *totals_new(const struct trace *trace)
{
    return calloc(trace->symbols.count, sizeof(struct total));
}

static inline struct total *totals_add(struct total *totals, const struct call *call,
                                       bool adds_total)
{
    struct total *total = &totals[call->symbol];
    total->kind = call->kind;
    total->count += call->count;
    total->total = time_add(total->total, adds_total ? call->total : 0);
    total->self = time_add(total->self, call->self);
    return total;
}
