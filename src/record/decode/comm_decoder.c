// Collectives. A call's records come from several threads, so they are first put in order of time.
#include <string.h>

#include "record/decode/comm_calls.h"

#define MAX_WAITING_RECORDS (1 << 18)

struct waiting {
    union {
        struct wire_comm_span span;
        struct wire_comm_call call;
        struct wire_comm_number number;
        struct wire_comm_group group;
    };
    int64_t time;
    uint32_t track;
    size_t order;
};

struct comm_state {
    struct comm_calls calls;
    VECTOR(struct waiting) waiting;
    size_t count;
    int64_t latest;  // of all that was read
    int64_t settled; // as of the drain before: whatever led up to it has been read by now
};

static void *create(struct feed *feed)
{
    struct comm_state *state = calloc(1, sizeof(*state));
    if (state)
        state->calls.feed = feed;
    return state;
}

static void destroy(void *context)
{
    struct comm_state *state = context;
    comm_calls_free(&state->calls);
    vector_free(&state->waiting);
    free(state);
}

static size_t size_of(uint8_t type)
{
    return type == WIRE_COMM_CALL     ? sizeof(struct wire_comm_call)
           : type == WIRE_COMM_NUMBER ? sizeof(struct wire_comm_number)
           : type == WIRE_COMM_GROUP  ? sizeof(struct wire_comm_group)
                                      : sizeof(struct wire_comm_span);
}

static bool decode(void *context, const struct wire_record *record, struct record_origin origin)
{
    struct comm_state *state = context;
    if (record->type > WIRE_COMM_GROUP || record->size < size_of(record->type) ||
        state->waiting.count == MAX_WAITING_RECORDS)
        return false;
    struct waiting waiting = {.order = state->count++};
    memcpy(&waiting.call, record, size_of(record->type));
    waiting.time = feed_time(state->calls.feed, waiting.span.time);
    if (record->type == WIRE_COMM_CALL || record->type == WIRE_COMM_WORK)
        waiting.track = feed_thread_track(state->calls.feed, origin.tid);
    state->latest = MAX(state->latest, waiting.time);
    return vector_push(&state->waiting, waiting);
}

static int by_time(const void *left, const void *right)
{
    const struct waiting *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->order, b->order);
}

static void follow_until(struct comm_state *state, int64_t time)
{
    vector_sort(&state->waiting, by_time);
    size_t kept = 0;
    VECTOR_EACH (record, &state->waiting) {
        uint8_t type = record->span.head.type;
        if (record->time > time)
            state->waiting.items[kept++] = *record;
        else if (type == WIRE_COMM_CALL)
            comm_calls_begin(&state->calls, &record->call, record->time, record->track);
        else if (type == WIRE_COMM_WORK)
            comm_calls_work(&state->calls, &record->span, record->time, record->track);
        else if (type == WIRE_COMM_NUMBER)
            comm_calls_number(&state->calls, &record->number);
        else if (type == WIRE_COMM_END)
            comm_calls_end(&state->calls, &record->span, record->time);
        else
            comm_calls_group(&state->calls, &record->group);
    }
    state->waiting.count = kept;
}

static void drained(void *context)
{
    struct comm_state *state = context;
    follow_until(state, state->settled);
    comm_calls_write_done(&state->calls, state->settled);
    state->settled = state->latest;
}

void comm_decoder_settle(void *context, int64_t time)
{
    struct comm_state *state = context;
    follow_until(state, MAX(state->settled, time));
    comm_calls_write_done(&state->calls, MAX(state->settled, time + COMM_CALL_PATIENCE));
}

static void finish(void *context, int64_t time)
{
    struct comm_state *state = context;
    follow_until(state, INT64_MAX);
    comm_calls_write_all(&state->calls, time);
}

const struct decoder comm_decoder = {create, decode, NULL, drained, finish, destroy};
