// torch operators and ranges.
#include "abi/torch.h"
#include "record/decode/open_spans.h"
#include "record/decode/signatures.h"
#include "wire/torch.h"

#define MAX_SEARCH_DEPTH 1024
#define MAX_STRAY_ENDS 16384

/** An end that its thread has not lately begun, as a collective's; its begin may be unread yet. */
struct stray_end {
    __int128 order;
    uint64_t address;
    int64_t time;
    bool retried, is_taken;
};

/** By address, and then by time, which is never negative. */
static __int128 order_of(uint64_t address, int64_t time)
{
    return (__int128)address << 63 | time;
}

struct operator_state {
    struct open_spans open;
    struct span_stack *stack;
    uint32_t tid; // of that stack
    VECTOR(struct stray_end) strays;
    struct signatures signatures;
};

static void *create(struct feed *feed)
{
    struct operator_state *state = calloc(1, sizeof(*state));
    if (state)
        state->open.feed = feed;
    return state;
}

static void destroy(void *context)
{
    struct operator_state *state = context;
    open_spans_free(&state->open);
    vector_free(&state->strays);
    signatures_free(&state->signatures);
    free(state);
}

static struct span_stack *stack_of(struct operator_state *state, uint32_t tid)
{
    if (!state->stack || state->tid != tid)
        state->stack = open_spans_of(&state->open, tid);
    state->tid = tid;
    return state->stack;
}

static bool begin_span(struct operator_state *state, struct span_stack *stack,
                       const struct wire_torch_begin *begin)
{
    if (!begin)
        return false;
    struct feed *feed = state->open.feed;
    struct event event = {
        .kind = begin->head.detail == TORCH_SCOPE_USER ? EVENT_RANGE : EVENT_OPERATOR,
        .flags = begin->head.detail == TORCH_SCOPE_BACKWARD ? EVENT_BACKWARD : 0,
        .start = feed_time(feed, begin->time),
        .value = begin->sequence >= 0 && begin->sequence < INT64_MAX ? begin->sequence + 1 : 0,
        .symbol = feed_symbol(feed, begin->head.id),
        .site = feed_site_symbol(feed, begin->site, 0),
        .args = stack->next_args,
    };
    stack->next_args = 0;
    return open_spans_push(&state->open, stack, (struct open_span){event, begin->address, 0});
}

static bool end_span(struct operator_state *state, struct span_stack *stack, uint64_t address,
                     int64_t time)
{
    size_t count = stack->spans.count, floor = count - MIN(count, MAX_SEARCH_DEPTH);
    for (size_t index = count; index-- > floor;) {
        const struct open_span *span = &stack->spans.items[index];
        if (span->key == address && span->event.start <= time) {
            open_spans_end(&state->open, stack, index, time);
            return true;
        }
    }
    return false;
}

static bool decode(void *context, const struct wire_record *record, struct record_origin origin)
{
    struct operator_state *state = context;
    struct span_stack *stack = stack_of(state, origin.tid);
    if (stack && record->type == WIRE_TORCH_BEGIN)
        return begin_span(state, stack, RECORD_AS(wire_torch_begin, record));
    if (stack && record->type == WIRE_TORCH_INPUTS) {
        const struct wire_torch_inputs *inputs = RECORD_AS(wire_torch_inputs, record);
        stack->next_args =
            inputs ? signatures_args(&state->signatures, state->open.feed, inputs) : 0;
        return stack->next_args;
    }

    const struct wire_torch_end *end = RECORD_AS(wire_torch_end, record);
    if (!stack || !end || record->type != WIRE_TORCH_END)
        return false;
    int64_t time = feed_time(state->open.feed, end->time);
    struct stray_end stray = {order_of(end->address, time), end->address, .time = time};
    return end_span(state, stack, end->address, time) ||
           (state->strays.count < MAX_STRAY_ENDS && vector_push(&state->strays, stray));
}

static int by_order(const void *left, const void *right)
{
    const struct stray_end *a = left, *b = right;
    return COMPARE(a->order, b->order);
}

/** The first end at the span's address from its start on, unless another span has taken that. */
static int64_t take_stray(void *context, const struct open_span *span)
{
    struct operator_state *state = context;
    size_t before =
        vector_count_up_to(&state->strays, order, order_of(span->key, span->event.start) - 1);
    struct stray_end *stray = state->strays.items + before;
    if (before == state->strays.count || stray->address != span->key || stray->is_taken)
        return UNKNOWN;
    stray->is_taken = true;
    return stray->time;
}

// A begin is committed before its end, so one more drain finds it, unless it preceded the capture.
static void match_strays(void *context)
{
    struct operator_state *state = context;
    if (!state->strays.count)
        return;
    vector_sort(&state->strays, by_order);
    VECTOR_EACH (stack, &state->open.stacks)
        open_spans_end_some(&state->open, stack, take_stray, state);
    size_t kept = 0;
    VECTOR_EACH (stray, &state->strays) {
        if (!stray->is_taken && !stray->retried) {
            stray->retried = true;
            state->strays.items[kept++] = *stray;
        }
    }
    state->strays.count = kept;
}

static void gap(void *context, struct record_origin origin, int64_t time)
{
    struct operator_state *state = context;
    struct span_stack *stack = stack_of(state, origin.tid);
    if (!stack)
        return;
    stack->next_args = 0;
    open_spans_cut(&state->open, stack, time);
}

static void finish(void *context, int64_t time)
{
    struct operator_state *state = context;
    open_spans_cut_all(&state->open, time);
}

const struct decoder operator_decoder = {create, decode, gap, match_strays, finish, destroy};
