// Calls of libc that may block. One that lasts is announced, so it appears even if it never ends.
#include "record/decode/native_stacks.h"
#include "record/decode/osrt_sleepers.h"
#include "trace/os_calls.h"

#define MAX_THREADS 1000000

struct os_calls {
    struct feed *feed;
    struct native_stacks *stacks;
    struct open_spans blocked; // at most one for each thread
    struct map last_ends;      // of each thread's outermost calls, by its id
    struct sleepers sleepers;
    uint32_t symbols[WIRE_OS_FUNCTION_COUNT], args[WIRE_WAIT_COUNT];
};

static void *create(struct feed *feed)
{
    SCOPED(memory) struct os_calls *calls = calloc(1, sizeof(*calls));
    if (!calls || !(calls->stacks = native_stacks_create(feed)))
        return NULL;
    calls->feed = calls->blocked.feed = calls->sleepers.open.feed = feed;
    return TAKE(calls);
}

static struct event event_of(struct os_calls *calls, const struct wire_os_call *call,
                             uint32_t track)
{
    struct trace_writer *writer = feed_writer(calls->feed);
    uint32_t *symbol = &calls->symbols[call->head.detail], *args = &calls->args[call->wait];
    char room[32];
    if (!*symbol)
        *symbol = trace_writer_symbol(
            writer, &(struct symbol){.name = os_function_name(call->head.detail, room)});
    if (!*args)
        *args = os_call_args(writer, call->wait);
    struct named_stack stack = native_stacks_name(calls->stacks, call->stack);
    int64_t start = feed_time(calls->feed, call->start);
    return (struct event){
        .kind = EVENT_OS_CALL,
        .start = start,
        .duration = MAX(0, feed_time(calls->feed, call->end) - start),
        .track = track,
        .symbol = *symbol,
        .site = stack.site,
        .stack = stack.stack,
        .args = *args,
        .flags = (call->flags & WIRE_OS_BEGAN_EARLIER ? EVENT_OPEN_START : 0) |
                 (call->flags & WIRE_OS_END_UNSEEN ? EVENT_OPEN_END : 0),
    };
}

/** The record that ends an announced call follows, or has been dropped and counted. */
static void forget_announced(struct os_calls *calls, struct span_stack *blocked,
                             struct event *event)
{
    const struct event *announced = blocked->spans.count ? &blocked->spans.items[0].event : NULL;
    if (!announced || announced->start > event->start)
        return;
    if (announced->start == event->start && !event->stack) {
        event->stack = announced->stack;
        event->site = announced->site;
    }
    open_spans_discard(&calls->blocked, blocked);
}

static bool take_call(struct os_calls *calls, const struct wire_os_call *call)
{
    uint32_t tid = call->head.id;
    uint64_t *last_end = calls->last_ends.count < MAX_THREADS ? map_slot(&calls->last_ends, tid)
                                                              : map_find(&calls->last_ends, tid);
    struct span_stack *blocked = open_spans_of(&calls->blocked, tid);
    if (!last_end || !blocked)
        return false;
    struct event event = event_of(calls, call, blocked->track);
    sleepers_note_call(&calls->sleepers, tid, event.start);
    if (call->head.type == WIRE_OSRT_BLOCKED) {
        if (event.start < (int64_t)*last_end)
            return true;
        forget_announced(calls, blocked, &event);
        return blocked->spans.count ||
               open_spans_push(&calls->blocked, blocked, (struct open_span){.event = event});
    }
    if (!(call->flags & WIRE_OS_NESTED)) {
        forget_announced(calls, blocked, &event);
        *last_end = MAX((int64_t)*last_end, event.start + event.duration);
    }
    feed_event(calls->feed, &event);
    return true;
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    struct os_calls *calls = state;
    const struct wire_os_call *call = RECORD_AS(wire_os_call, record);
    if (!call || record->type > WIRE_OSRT_BEGIN || record->detail >= WIRE_OS_FUNCTION_COUNT ||
        call->wait >= WIRE_WAIT_COUNT)
        return false;
    if (record->type != WIRE_OSRT_BEGIN)
        return take_call(calls, call);
    sleepers_find(&calls->sleepers, feed_time(calls->feed, call->start), &calls->last_ends);
    return true;
}

static void drained(void *state)
{
    sleepers_look(&((struct os_calls *)state)->sleepers);
}

static void finish(void *state, int64_t time)
{
    struct os_calls *calls = state;
    open_spans_cut_all(&calls->blocked, time);
    sleepers_finish(&calls->sleepers, time);
}

static void destroy(void *state)
{
    struct os_calls *calls = state;
    native_stacks_destroy(calls->stacks);
    open_spans_free(&calls->blocked);
    map_free(&calls->last_ends);
    sleepers_free(&calls->sleepers);
    free(calls);
}

const struct decoder osrt_decoder = {
    .create = create, .decode = decode, .drained = drained, .finish = finish, .destroy = destroy};
