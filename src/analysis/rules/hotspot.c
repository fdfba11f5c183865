#include "analysis/rules/hotspot.h"

#include <string.h>

#include "analysis/places.h"
#include "base/keyed.h"
#include "base/map.h"
#include "trace/cursor.h"

struct frame {
    struct span span;
    uint32_t symbol;
    uint32_t line;     // the user's
    uint32_t function; // the innermost in Python
    uint32_t range;
    bool is_api_call;
};

struct frames {
    VECTOR(struct frame) list;
};

/** Two stacks, since a range may begin in one function and end in another. */
struct thread {
    struct frames python, native;
};

struct tally {
    struct frame frame;
    uint32_t group; // the user's line, or else the range; may be 0
    int64_t time;
};

struct search {
    const struct trace *trace;
    struct map owners; // whether a symbol is the user's
    struct map tally_by_place;
    VECTOR(struct tally) tallies;
    bool failed;

    const struct scene *scene;
    struct thread threads[2];
    int64_t clock;
};

static bool is_users(struct search *search, uint32_t symbol)
{
    uint64_t *owner = symbol ? map_slot(&search->owners, symbol) : NULL;
    if (owner && !*owner)
        *owner = 1 + is_users_place(&search->trace->symbols.items[symbol]);
    return owner && *owner == 2;
}

static const struct frame *running(struct frames *frames, int64_t time)
{
    while (frames->list.count && vector_last(&frames->list)->span.end <= time)
        frames->list.count--;
    return frames->list.count ? vector_last(&frames->list) : NULL;
}

static const struct frame *innermost(struct thread *thread, int64_t time, int64_t *until)
{
    const struct frame *python = running(&thread->python, time);
    const struct frame *native = running(&thread->native, time);
    *until = MIN(python ? python->span.end : TIME_LIMIT, native ? native->span.end : TIME_LIMIT);
    if (!python || !native)
        return python ? python : native;
    // Spans that began before the recording all start with it.
    if (native->span.start == python->span.start)
        return native->span.end <= python->span.end ? native : python;
    return native->span.start > python->span.start ? native : python;
}

static void charge(struct search *search, const struct frame *frame, struct span span)
{
    int64_t time = spans_within(&search->scene->when, span);
    if (!time)
        return;
    struct tally tally = {*frame, frame->line ? frame->line : frame->range, 0};
    struct tally *sum = keyed_item(&search->tallies, &search->tally_by_place,
                                   map_pair(tally.group, frame->symbol), tally);
    search->failed |= !sum;
    if (sum)
        sum->time = time_add(sum->time, time);
}

static void advance(struct search *search, int64_t time)
{
    // While autograd's thread is at work, the main one only waits for it.
    struct thread *thread = &search->threads[0], *helper = &search->threads[1];
    while (search->clock < time) {
        int64_t until, helper_until = TIME_LIMIT;
        const struct frame *frame = innermost(thread, search->clock, &until);
        const struct frame *helping = innermost(helper, search->clock, &helper_until);
        until = MIN(time, MIN(until, helper_until));
        if (helping) {
            struct frame joined = *helping;
            joined.line = helping->line || !frame ? helping->line : frame->line;
            charge(search, &joined, (struct span){search->clock, until});
        } else if (frame) {
            charge(search, frame, (struct span){search->clock, until});
        }
        search->clock = until;
    }
}

static void enter(struct search *search, const struct event *event)
{
    advance(search, event->start);
    struct thread *thread = &search->threads[event->track != search->scene->tracks[0]];
    bool is_python = event_is(event, PYTHON_KINDS);
    int64_t until;
    const struct frame *caller = is_python ? running(&thread->python, event->start)
                                           : innermost(thread, event->start, &until);
    struct frame frame = caller ? *caller : (struct frame){0};
    frame.span = span_of(event);
    frame.symbol = event->symbol;
    frame.is_api_call = event_is(event, API_KINDS);
    const struct frame *native = running(&thread->native, event->start);
    frame.range = event->kind == EVENT_RANGE ? event->symbol : native ? native->range : 0;
    if (event->kind == EVENT_PYTHON)
        frame.function = event->symbol;
    if (event->kind == EVENT_PYTHON && is_users(search, event->symbol))
        frame.line = event->symbol;
    else if (is_users(search, event->site))
        frame.line = event->site;
    search->failed |= !vector_push(is_python ? &thread->python.list : &thread->native.list, frame);
}

static int by_group(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group)
                                : COMPARE(a->frame.symbol, b->frame.symbol);
}

static struct hotspot choose(struct search *search)
{
    vector_sort(&search->tallies, by_group);
    const struct tally *tallies = search->tallies.items;
    struct hotspot best = {0};
    for (size_t first = 0, end = 0; first < search->tallies.count; first = end) {
        const struct tally *longest = &tallies[first];
        int64_t time = 0;
        do {
            time = time_add(time, tallies[end].time);
            longest = tallies[end].time > longest->time ? &tallies[end] : longest;
        } while (++end < search->tallies.count && longest->group &&
                 tallies[end].group == longest->group);
        const struct frame *frame = &longest->frame;
        if (time > best.time)
            best = (struct hotspot){.line = frame->line ? frame->line : frame->function,
                                    .call = frame->symbol,
                                    .range = frame->range,
                                    .is_users = frame->line,
                                    .is_api_call = frame->is_api_call && longest->time > time / 2,
                                    .time = time};
    }
    return best;
}

static void scoped_search(struct search *search)
{
    map_free(&search->owners);
    map_free(&search->tally_by_place);
    vector_free(&search->tallies);
    for (size_t i = 0; i < COUNT_OF(search->threads); i++) {
        vector_free(&search->threads[i].python.list);
        vector_free(&search->threads[i].native.list);
    }
}

struct error *hotspot_find(const struct trace *trace, const struct scene *scene,
                           struct hotspot *out)
{
    *out = (struct hotspot){0};
    if (!scene->when.list.count)
        return scene->when.failed ? error_no_memory() : NULL;
    struct selection selection =
        select_tracks(scene->tracks, 1 + (scene->tracks[0] != scene->tracks[1]),
                      PYTHON_KINDS | OPERATOR_KINDS | API_KINDS);
    selection.start = scene->when.list.items[0].start;
    selection.end = vector_last(&scene->when.list)->end;
    SCOPED(search)
    struct search search = {.trace = trace, .scene = scene, .clock = selection.start};
    SCOPED(cursor) struct cursor *events = cursor_open(trace, selection);
    for (const struct event *event; (event = cursor_next(events));)
        enter(&search, event);
    advance(&search, selection.end);
    *out = choose(&search);
    return search.failed ? error_no_memory() : cursor_failure(events);
}
