// Arithmetic on a trace's times, which may be anything in a damaged file.
#pragma once

#include "base/macros.h"
#include "trace/model.h"

/** No time lies further from 0, so that the difference of any two fits. */
#define TIME_LIMIT ((INT64_C(1) << 62) - 1)

static inline int64_t time_clamp(int64_t time)
{
    return MAX(MIN(time, TIME_LIMIT), -TIME_LIMIT);
}

/** Stops at TIME_LIMIT instead of overflowing. */
static inline int64_t time_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return a < 0 ? -TIME_LIMIT : TIME_LIMIT;
    return time_clamp(sum);
}

static inline int64_t event_end(const struct event *event)
{
    return event->start + event->duration;
}

/**
 * The order in which events are read: by start, longer first. `added` compares when the two were
 * added. Of two equal spans the later encloses the earlier, as a span is added when it ends.
 */
static inline int event_order(const struct event *a, const struct event *b, int added)
{
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    if (a->duration != b->duration)
        return COMPARE(b->duration, a->duration);
    return a->duration ? -added : added;
}
