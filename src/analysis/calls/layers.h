// A thread's time by the layer of its innermost span.
#pragma once

#include "trace/cursor.h"

enum layer {
    LAYER_OWN_PYTHON, // the user's code
    LAYER_LIBRARY_PYTHON,
    LAYER_BUILTINS,
    LAYER_GC,
    LAYER_OPERATORS,
    LAYER_GPU_API,
    LAYER_GPU_WAIT,
    LAYER_BLOCKED, // in a lock, a sleep or a read
    LAYER_RANGES,  // nothing finer was recorded
    LAYER_COUNT,
};

struct layer_span {
    int64_t end;
    enum layer layer;
};

/** A zeroed clock has seen nothing. */
struct layer_clock {
    int64_t time[LAYER_COUNT];
    int64_t now;
    VECTOR(struct layer_span) open;
};

enum layer layer_of(const struct symbol *symbol, enum event_kind kind, bool uses_gpu);

/** Counts the time up to `time`. */
static inline void layer_clock_advance(struct layer_clock *clock, int64_t time)
{
    for (; clock->open.count; clock->open.count--) {
        const struct layer_span *span = vector_last(&clock->open);
        int64_t until = MIN(span->end, time);
        if (until > clock->now) {
            clock->time[span->layer] += until - clock->now;
            clock->now = until;
        }
        if (span->end > time)
            return;
    }
    clock->now = time;
}

/** Spans come by start. False when out of memory. */
static inline bool layer_clock_enter(struct layer_clock *clock, const struct event *span,
                                     enum layer layer)
{
    layer_clock_advance(clock, span->start);
    return vector_push(&clock->open, (struct layer_span){event_end(span), layer});
}
