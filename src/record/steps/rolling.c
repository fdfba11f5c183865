#include "record/steps/rolling.h"

#include "base/clock.h"
#include "base/map.h"
#include "record/readings.h"
#include "trace/kinds.h"
#include "trace/times.h"

#define BLOCK_EVENTS 4096
// GPU work may be reported before its launch, so all that begins this soon after is passed on.
#define USUAL_QUEUE (2 * SECOND)

struct block {
    struct block *next;
    size_t first, count;
    struct event events[BLOCK_EVENTS];
};

struct rolling {
    struct trace_writer *writer;
    struct block *oldest, *newest;
    size_t held, capacity;
    VECTOR(struct clip_window) wanted; // by start, apart
    struct map launches;               // the links of those passed on
    struct readings readings;          // among what was discarded
    int64_t discarded_until;
    uint64_t passed_on;
    bool is_passing_on;
};

static void pass_on(struct rolling *rolling, const struct event *event)
{
    rolling->is_passing_on = true;
    trace_writer_event(rolling->writer, event);
    rolling->is_passing_on = false;
    rolling->passed_on++;
}

static bool touches_wanted(const struct rolling *rolling, int64_t start, int64_t end)
{
    size_t begun = vector_count_up_to(&rolling->wanted, start, end);
    return begun && rolling->wanted.items[begun - 1].end >= start;
}

static bool is_wanted(const struct rolling *rolling, const struct event *event)
{
    if (!event_is(event, LAUNCHED_KINDS))
        return touches_wanted(rolling, event->start, event_end(event));
    return touches_wanted(rolling, event->start - USUAL_QUEUE, event_end(event)) ||
           map_find(&rolling->launches, event->link);
}

static void pass_on_readings(struct rolling *rolling)
{
    VECTOR_EACH (reading, &rolling->readings.events)
        pass_on(rolling, reading);
    readings_free(&rolling->readings);
}

static const struct event *oldest_event(const struct rolling *rolling)
{
    return &rolling->oldest->events[rolling->oldest->first];
}

static void release_oldest(struct rolling *rolling)
{
    const struct event *event = oldest_event(rolling);
    if (is_wanted(rolling, event)) {
        pass_on_readings(rolling);
        pass_on(rolling, event);
        if (event_is(event, API_KINDS) && event->link &&
            !map_put(&rolling->launches, event->link, 0))
            trace_writer_lost(rolling->writer, 1, "gputap ran out of memory");
    } else if (event->kind == EVENT_COUNTER) {
        readings_note(&rolling->readings, event);
    } else {
        rolling->discarded_until = MAX(rolling->discarded_until, event_end(event));
    }
    rolling->held--;
    struct block *block = rolling->oldest;
    if (++block->first < block->count)
        return;
    rolling->oldest = block->next;
    if (!block->next)
        rolling->newest = NULL;
    free(block);
}

static bool make_room(struct rolling *rolling)
{
    if (rolling->held == rolling->capacity)
        release_oldest(rolling);
    if (rolling->newest && rolling->newest->count < BLOCK_EVENTS)
        return true;
    struct block *block = malloc(sizeof(*block));
    if (!block)
        return false;
    block->next = NULL;
    block->first = block->count = 0;
    *(rolling->newest ? &rolling->newest->next : &rolling->oldest) = block;
    rolling->newest = block;
    return true;
}

static bool hold(void *context, const struct event *event)
{
    struct rolling *rolling = context;
    // These are written only when they are wanted.
    uint64_t chosen = KIND_BIT(EVENT_STEP) | KIND_BIT(EVENT_SNAPSHOT) | KIND_BIT(EVENT_OBSERVED);
    if (rolling->is_passing_on || event_is(event, chosen))
        return false;
    if (make_room(rolling)) {
        rolling->newest->events[rolling->newest->count++] = *event;
        rolling->held++;
    } else {
        rolling->discarded_until = MAX(rolling->discarded_until, event_end(event));
    }
    return true;
}

struct rolling *rolling_open(struct trace_writer *writer, size_t capacity)
{
    struct rolling *rolling = malloc(sizeof(*rolling));
    if (!rolling)
        return NULL;
    *rolling = (struct rolling){.writer = writer, .capacity = capacity};
    trace_writer_divert(writer, hold, rolling);
    return rolling;
}

void rolling_close(struct rolling *rolling)
{
    if (!rolling)
        return;
    rolling_release(rolling, INT64_MAX);
    trace_writer_divert(rolling->writer, NULL, NULL);
    vector_free(&rolling->wanted);
    map_free(&rolling->launches);
    readings_free(&rolling->readings);
    free(rolling);
}

bool rolling_want(struct rolling *rolling, struct clip_window window)
{
    if (!vector_push(&rolling->wanted, window))
        return false;
    rolling->wanted.count = clip_windows_join(rolling->wanted.items, rolling->wanted.count);
    return true;
}

void rolling_release(struct rolling *rolling, int64_t horizon)
{
    while (rolling->held && event_end(oldest_event(rolling)) < horizon)
        release_oldest(rolling);
}

int64_t rolling_discarded_until(const struct rolling *rolling)
{
    return rolling->discarded_until;
}

uint64_t rolling_passed_on(const struct rolling *rolling)
{
    return rolling->passed_on;
}
