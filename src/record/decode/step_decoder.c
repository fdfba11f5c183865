// Step marks, into a step_log.
#include "record/decode/feed.h"
#include "record/steps/step_log.h"
#include "wire/python.h"
#include "wire/steps.h"

struct step_state {
    struct step_log log; // first, so that the state is the log
    struct feed *feed;
};

static void *create(struct feed *feed)
{
    struct step_state *state = calloc(1, sizeof(*state));
    if (state)
        state->feed = feed;
    return state;
}

static void destroy(void *state)
{
    step_log_free(state);
    free(state);
}

static bool add_entry(struct step_state *state, const struct wire_step_entry *entry)
{
    return entry && step_log_add_entry(&state->log, feed_time(state->feed, entry->start),
                                       feed_time(state->feed, entry->end), entry->head.detail,
                                       feed_text(state->feed, entry->head.id));
}

static bool add_update(struct step_state *state, const struct wire_step_update *mark)
{
    if (!mark)
        return false;
    struct update update = {
        .time = feed_time(state->feed, mark->time),
        .optimizer = mark->optimizer,
        .looped = mark->head.detail & WIRE_UPDATE_LOOPED,
        .by_scaler = mark->head.detail & WIRE_UPDATE_BY_SCALER,
        .by_range = mark->head.detail & WIRE_UPDATE_BY_RANGE,
    };
    return step_log_add_update(&state->log, &update, feed_text(state->feed, mark->head.id));
}

static bool add_backward(struct step_state *state, const struct wire_step_backward *mark)
{
    if (!mark || mark->value_count > WIRE_MAX_LOSS_TERMS)
        return false;
    struct backward_pass pass = {
        .time = feed_time(state->feed, mark->time),
        .first_value = mark->first_value,
        .value_count = mark->value_count,
        .reason = mark->value_count ? NULL : feed_text(state->feed, mark->head.id),
        .saw_scaling = mark->head.detail & WIRE_BACKWARD_SAW_SCALING,
    };
    return step_log_add_backward(&state->log, &pass);
}

static bool add_value(struct step_state *state, const struct wire_step_value *mark)
{
    return mark && step_log_add_value(&state->log, mark->head.id, mark->value);
}

static bool add_batch(struct step_facts *facts, const struct wire_step_batch *batch)
{
    if (!batch)
        return false;
    facts->has_tokens = (facts->tokens = batch->tokens) >= 0;
    facts->has_requests = (facts->requests = batch->requests) >= 0;
    return true;
}

static bool set_origin(struct step_state *state, const struct wire_instant *mark)
{
    if (mark)
        state->log.origin = feed_time(state->feed, mark->time);
    return mark;
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    struct stretch *pending = &((struct step_log *)state)->pending;
    switch (record->type) {
    case WIRE_STEP_UPDATE_RANGE:
        pending->range_count++;
        return true;
    case WIRE_STEP_GRADIENT_NORM:
        pending->facts.has_gradient_norm = true;
        pending->facts.gradient_norm = record->id;
        return true;
    case WIRE_STEP_BATCH:
        return add_batch(&pending->facts, RECORD_AS(wire_step_batch, record));
    case WIRE_STEP_ORIGIN:
        return set_origin(state, RECORD_AS(wire_instant, record));
    case WIRE_STEP_ENTRY:
        return add_entry(state, RECORD_AS(wire_step_entry, record));
    case WIRE_STEP_UPDATE:
        return add_update(state, RECORD_AS(wire_step_update, record));
    case WIRE_STEP_BACKWARD:
        return add_backward(state, RECORD_AS(wire_step_backward, record));
    case WIRE_STEP_VALUE:
        return add_value(state, RECORD_AS(wire_step_value, record));
    default:
        return false;
    }
}

static void gap(void *state, struct record_origin origin, int64_t time)
{
    (void)origin;
    (void)time;
    step_log_interrupt(state);
}

const struct decoder step_decoder = {
    .create = create, .decode = decode, .gap = gap, .destroy = destroy};
