// Sets of instants, kept as spans in order that do not touch.
#pragma once

#include "base/vector.h"
#include "trace/times.h"

struct span {
    int64_t start, end;
};

/** A zeroed set is empty. */
struct spans {
    VECTOR(struct span) list;
    bool failed; // memory ran out
};

/** Spans are added by start, and may overlap. */
void spans_add(struct spans *set, int64_t start, int64_t end);

/** The index of the first span that ends after `time`. */
size_t spans_after(const struct spans *set, int64_t time);

/** How much of the set lies in `window`. */
int64_t spans_within(const struct spans *set, struct span window);

int64_t spans_length(const struct spans *set);

void spans_unite(struct spans *set, const struct spans *other);
void spans_intersect(struct spans *set, const struct spans *other);
void spans_subtract(struct spans *set, const struct spans *other);

static inline void scoped_spans(struct spans *set)
{
    vector_free(&set->list);
}

static inline struct span span_of(const struct event *event)
{
    return (struct span){event->start, event_end(event)};
}

static inline int64_t span_length(struct span span)
{
    return span.end - span.start;
}
