// Python calls, built-in calls, module calls and garbage collections.
#include "record/decode/open_spans.h"

// A frame's return is looked for this far down, in case the returns above it were never seen.
#define MAX_MISSED_RETURNS 256

struct python_state {
    struct open_spans open;
    struct span_stack *stack; // of the thread that holds the GIL
};

static void *create(struct feed *feed)
{
    struct python_state *state = calloc(1, sizeof(*state));
    if (state)
        state->open.feed = feed;
    return state;
}

static void destroy(void *context)
{
    struct python_state *state = context;
    open_spans_free(&state->open);
    free(state);
}

/** How many spans lie below and including the innermost match; 0 if there is none. */
static size_t depth_of(const struct span_stack *stack, enum event_kind kind, uint64_t key)
{
    size_t count = stack->spans.count, floor = count - MIN(count, MAX_MISSED_RETURNS);
    for (size_t depth = count; depth > floor; depth--)
        if (stack->spans.items[depth - 1].key == key &&
            stack->spans.items[depth - 1].event.kind == kind)
            return depth;
    return 0;
}

static void unwind_to(struct python_state *state, size_t depth, int64_t time)
{
    while (state->stack->spans.count > depth)
        open_spans_end(&state->open, state->stack, state->stack->spans.count - 1, time);
}

static bool end_span(struct python_state *state, enum event_kind kind,
                     const struct wire_instant *instant)
{
    if (!instant)
        return false;
    size_t depth = depth_of(state->stack, kind, kind == EVENT_GC ? 0 : instant->head.id);
    if (depth)
        unwind_to(state, depth - 1, feed_time(state->open.feed, instant->time));
    return true;
}

static uint32_t running_function(const struct span_stack *stack)
{
    return stack->spans.count ? vector_last(&stack->spans)->function : 0;
}

static bool enter_function(struct python_state *state, const struct wire_call *call)
{
    if (!call)
        return false;
    struct feed *feed = state->open.feed;
    struct wire_site site = {running_function(state->stack), call->caller_offset};
    struct event event = {
        .kind = EVENT_PYTHON,
        .flags = call->head.type == WIRE_PYTHON_RUNNING ? EVENT_OPEN_START : 0,
        .start = feed_time(feed, call->time),
        .symbol = feed_function_symbol(feed, call->head.id),
        .site = feed_site_symbol(feed, site, 0),
    };
    // A nanosecond apart, frames that were all running keep their order.
    if (event.flags && state->stack->spans.count)
        event.start = MAX(event.start, vector_last(&state->stack->spans)->event.start + 1);
    return open_spans_push(&state->open, state->stack,
                           (struct open_span){event, call->frame, call->head.id});
}

static bool enter_builtin(struct python_state *state, const struct wire_call *call)
{
    if (!call)
        return false;
    struct feed *feed = state->open.feed;
    int64_t time = feed_time(feed, call->time);
    // Python 3.12.0 to 3.12.4 do not report the return of some built-ins.
    if (state->stack->spans.count && vector_last(&state->stack->spans)->event.kind == EVENT_C_CALL)
        unwind_to(state, state->stack->spans.count - 1, time);

    struct wire_site site = {running_function(state->stack), call->caller_offset};
    struct event event = {
        .kind = EVENT_C_CALL,
        .start = time,
        .symbol =
            call->head.id ? feed_site_symbol(feed, site, call->head.id) : feed_symbol(feed, 0),
        .site = feed_site_symbol(feed, site, 0),
    };
    return open_spans_push(&state->open, state->stack,
                           (struct open_span){event, call->frame, site.function});
}

static bool enter_module(struct python_state *state, uint32_t name)
{
    if (!state->stack->spans.count)
        return false;
    struct open_span span = *vector_last(&state->stack->spans);
    span.event.kind = EVENT_MODULE;
    span.event.start++; // inside the frame that calls it
    span.event.symbol = feed_symbol(state->open.feed, name);
    return open_spans_push(&state->open, state->stack, span);
}

static bool enter_collection(struct python_state *state, const struct wire_instant *instant)
{
    if (!instant)
        return false;
    char name[48];
    snprintf(name, sizeof(name), "garbage collection (generation %u)", MIN(instant->head.id, 9));
    struct feed *feed = state->open.feed;
    struct event event = {
        .kind = EVENT_GC,
        .start = feed_time(feed, instant->time),
        .symbol = trace_writer_symbol(feed_writer(feed), &(struct symbol){.name = name}),
    };
    return open_spans_push(&state->open, state->stack,
                           (struct open_span){event, 0, running_function(state->stack)});
}

static bool decode(void *context, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    struct python_state *state = context;
    if (record->type == WIRE_PYTHON_THREAD) {
        state->stack = record->id ? open_spans_of(&state->open, record->id) : NULL;
        return true;
    }
    if (!state->stack)
        return false;
    switch (record->type) {
    case WIRE_PYTHON_FORGET:
        open_spans_cut(&state->open, state->stack, state->stack->last_time);
        return true;
    case WIRE_PYTHON_ENTER:
    case WIRE_PYTHON_RUNNING:
        return enter_function(state, RECORD_AS(wire_call, record));
    case WIRE_PYTHON_LEAVE:
        return end_span(state, EVENT_PYTHON, RECORD_AS(wire_instant, record));
    case WIRE_PYTHON_C_CALL:
        return enter_builtin(state, RECORD_AS(wire_call, record));
    case WIRE_PYTHON_C_RETURN:
        return end_span(state, EVENT_C_CALL, RECORD_AS(wire_instant, record));
    case WIRE_PYTHON_MODULE:
        return enter_module(state, record->id);
    case WIRE_PYTHON_GC_START:
        return enter_collection(state, RECORD_AS(wire_instant, record));
    case WIRE_PYTHON_GC_STOP:
        return end_span(state, EVENT_GC, RECORD_AS(wire_instant, record));
    default:
        return false;
    }
}

static void finish(void *context, int64_t time)
{
    struct python_state *state = context;
    open_spans_cut_all(&state->open, time);
}

static void gap(void *context, struct record_origin origin, int64_t time)
{
    (void)origin;
    finish(context, time);
}

const struct decoder python_decoder = {
    .create = create, .decode = decode, .gap = gap, .finish = finish, .destroy = destroy};
