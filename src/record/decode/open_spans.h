// Spans that have begun and not yet ended, as a stack for each thread.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "record/decode/feed.h"

struct open_span {
    struct event event;
    uint64_t key;      // what its end will name
    uint32_t function; // of a Python frame, or of the frame that made a call
};

struct span_stack {
    uint32_t track;
    uint32_t next_args; // those that came ahead of the next span
    bool is_used;       // since all stacks were last cut
    int64_t last_time;
    VECTOR(struct open_span) spans;
};

/** Zeroed, with `feed` set, it is empty. */
struct open_spans {
    struct feed *feed;
    VECTOR(struct span_stack) stacks;
    struct map stack_indexes; // by track
    VECTOR(uint32_t) used;    // indexes of stacks, so that a gap costs no look at every thread
    size_t count;
    bool is_listed; // by the feed
    struct open_spans *next;
};

/** NULL when out of memory. The pointer lasts until the next call. */
struct span_stack *open_spans_of(struct open_spans *open, uint32_t tid);

/** Sets the span's track. False if memory ran out or too many are open. */
bool open_spans_push(struct open_spans *open, struct span_stack *stack, struct open_span span);

/** Writes the span at `index` as ending at `time`, and removes it. */
void open_spans_end(struct open_spans *open, struct span_stack *stack, size_t index, int64_t time);

/** The same for all of a stack's spans for which `end_of` gives a time, and not UNKNOWN. */
void open_spans_end_some(struct open_spans *open, struct span_stack *stack,
                         int64_t (*end_of)(void *context, const struct open_span *span),
                         void *context);

/** Removes the innermost span without writing it. */
void open_spans_discard(struct open_spans *open, struct span_stack *stack);

/** Writes all of a stack's spans as still running at `time`. */
void open_spans_cut(struct open_spans *open, struct span_stack *stack, int64_t time);

void open_spans_cut_all(struct open_spans *open, int64_t time);
void open_spans_free(struct open_spans *open);

/** Of all of the feed's decoders, inner spans first. Their durations mean nothing. */
void open_spans_visit(struct feed *feed, void (*visit)(void *context, const struct event *span),
                      void *context);
