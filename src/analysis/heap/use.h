// One process's heap events, added up by stack. Only blocks allocated within the trace count.
#pragma once

#include "base/map.h"
#include "trace/trace.h"

struct heap_amount {
    int64_t bytes, blocks;
};

struct heap_holder {
    uint32_t stack;
    struct heap_amount allocated, live, at_peak;
    bool is_estimate;
    uint64_t peaks_seen; // at_peak is of that one, until the reading ends
};

/** A zeroed one is empty. */
struct heap_use {
    VECTOR(struct heap_holder) holders;
    struct heap_holder all;
    int64_t peak_time;
};

struct heap_visitor {
    void (*changed)(void *context, int64_t time, int64_t live_bytes);
    void *context;
};

/** `visitor` may be NULL. */
struct error *heap_use_read(const struct trace *trace, uint32_t process,
                            const struct heap_visitor *visitor, struct heap_use *use);

/** Adds one holder's amounts to another's. */
void heap_holder_add(struct heap_holder *sum, const struct heap_holder *holder);

static inline void scoped_heap_use(struct heap_use *use)
{
    vector_free(&use->holders);
}
