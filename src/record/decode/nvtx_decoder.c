// The user's NVTX and ROCTx ranges and marks.
#include "record/decode/open_spans.h"
#include "wire/nvtx.h"

#define MAX_SEARCH_DEPTH 4096
#define UNNAMED "(unnamed)"

// A span's `key` is its domain if it was pushed, and its id if it was started.
enum {
    PUSHED,
    STARTED,
};

struct nvtx_state {
    struct open_spans open;
    struct map starters; // the threads of started ranges, by their ids
    bool has_side_track;
    uint32_t side_track;
};

static void *create(struct feed *feed)
{
    struct nvtx_state *state = calloc(1, sizeof(*state));
    if (state)
        state->open.feed = feed;
    return state;
}

static void destroy(void *context)
{
    struct nvtx_state *state = context;
    open_spans_free(&state->open);
    map_free(&state->starters);
    free(state);
}

static struct event event_of(struct feed *feed, const struct wire_nvtx *call, enum event_kind kind)
{
    struct trace_writer *writer = feed_writer(feed);
    struct arg domain = {"domain", ARG_TEXT, .text = feed_text(feed, call->domain)};
    return (struct event){
        .kind = kind,
        .start = feed_time(feed, call->time),
        .symbol = call->head.id ? feed_symbol(feed, call->head.id)
                                : trace_writer_symbol(writer, &(struct symbol){.name = UNNAMED}),
        .site = feed_site_symbol(feed, call->site, 0),
        .args = call->domain ? trace_writer_args(writer, &domain, 1) : 0,
    };
}

/** A started range that crosses another would hide that one's later work, so it leaves its thread.
 */
static void set_aside(struct nvtx_state *state, struct open_span *span)
{
    struct feed *feed = state->open.feed;
    if (!state->has_side_track)
        state->side_track = trace_writer_track(
            feed_writer(feed), &(struct trace_track){feed_process(feed), TRACK_THREAD, 0, UNKNOWN,
                                                     "overlapping ranges"});
    state->has_side_track = true;
    span->event.track = state->side_track;
}

/** False if it is not among the latest that the thread has open. */
static bool end_span(struct nvtx_state *state, struct span_stack *stack, uint32_t how, uint64_t key,
                     const struct wire_nvtx *call)
{
    struct open_span *spans = stack->spans.items;
    size_t count = stack->spans.count, floor = count - MIN(count, MAX_SEARCH_DEPTH), end = count;
    while (end > floor && !(spans[end - 1].function == how && spans[end - 1].key == key))
        end--;
    if (end == floor)
        return false;
    struct feed *feed = state->open.feed;
    bool crosses = stack->track != feed_thread_track(feed, call->tid);
    for (size_t later = end; later < count; later++) {
        if (how == PUSHED && spans[later].function == STARTED)
            set_aside(state, &spans[later]);
        crosses |= spans[later].event.track == stack->track;
    }
    if (how == STARTED && crosses)
        set_aside(state, &spans[end - 1]);
    open_spans_end(&state->open, stack, end - 1, feed_time(feed, call->time));
    return true;
}

static bool end_started(struct nvtx_state *state, const struct wire_nvtx *call)
{
    const uint64_t *starter = map_find(&state->starters, call->range);
    struct span_stack *stack = starter ? open_spans_of(&state->open, *starter) : NULL;
    map_remove(&state->starters, call->range);
    return !stack || end_span(state, stack, STARTED, call->range, call);
}

// An end with no beginning is of a range from before the capture, whose name is lost.
static bool decode(void *context, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    struct nvtx_state *state = context;
    struct feed *feed = state->open.feed;
    const struct wire_nvtx *call = RECORD_AS(wire_nvtx, record);
    struct span_stack *stack = call ? open_spans_of(&state->open, call->tid) : NULL;
    switch (stack ? record->type : 0) {
    case WIRE_NVTX_PUSH:
        return open_spans_push(
            &state->open, stack,
            (struct open_span){event_of(feed, call, EVENT_RANGE), call->domain, PUSHED});
    case WIRE_NVTX_START:
        return open_spans_push(
                   &state->open, stack,
                   (struct open_span){event_of(feed, call, EVENT_RANGE), call->range, STARTED}) &&
               map_put(&state->starters, call->range, call->tid);
    case WIRE_NVTX_POP:
        return end_span(state, stack, PUSHED, call->domain, call) ||
               stack->spans.count <= MAX_SEARCH_DEPTH;
    case WIRE_NVTX_END:
        return end_started(state, call);
    case WIRE_NVTX_MARK: {
        struct event mark = event_of(feed, call, EVENT_MARK);
        mark.track = stack->track;
        feed_event(feed, &mark);
        return true;
    }
    default:
        return false;
    }
}

static void finish(void *context, int64_t time)
{
    struct nvtx_state *state = context;
    open_spans_cut_all(&state->open, time);
    map_free(&state->starters);
}

static void gap(void *context, struct record_origin origin, int64_t time)
{
    (void)origin;
    finish(context, time);
}

const struct decoder nvtx_decoder = {create, decode, gap, NULL, finish, destroy};
