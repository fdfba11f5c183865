#include "record/steps/step_window.h"

#include "base/clock.h"
#include "record/steps/step_match.h"
#include "trace/kept.h"

// Enough for a request to reach the probe, and for its sources to switch on.
#define RECORDING_LEAD (200 * MILLISECOND)

#define MAX_STEP_ARGS 7
#define REMEMBERED_STEPS 64 // of those that are written, for the job's pace

static size_t describe_step(const struct step_log *log, const struct step *step, struct arg *args)
{
    const struct stretch *work = &step->work;
    size_t count = 0;
    double value;
    if (work->pass_count || work->update_count) {
        const char *reason = step_log_loss(log, step, &value);
        args[count++] = reason ? (struct arg){"loss_reason", ARG_TEXT, .text = reason}
                               : (struct arg){"loss", ARG_REAL, .real = value};
        args[count++] = (struct arg){"micro_batches", ARG_INTEGER, .integer = work->pass_count};
    }
    if (work->update_count)
        args[count++] = (struct arg){"updates", ARG_INTEGER, .integer = work->update_count};
    if (step_log_gradient_norm(log, step, &value))
        args[count++] = (struct arg){"grad_norm", ARG_REAL, .real = value};
    if (work->facts.has_tokens)
        args[count++] = (struct arg){"tokens", ARG_INTEGER, .integer = work->facts.tokens};
    if (work->facts.has_requests)
        args[count++] = (struct arg){"requests", ARG_INTEGER, .integer = work->facts.requests};
    return count;
}

struct event steps_event(const struct recording *recording, struct step_cursor *cursor,
                         const struct step *step, const char *kept_as)
{
    if (!cursor->has_track)
        cursor->track = trace_writer_track(
            recording->writer,
            &(struct trace_track){recording->process, TRACK_PROCESS, 0, UNKNOWN, "steps"});
    cursor->has_track = true;

    struct arg args[MAX_STEP_ARGS];
    size_t arg_count = describe_step(recording_steps(recording), step, args);
    if (kept_as)
        args[arg_count++] = (struct arg){KEPT_AS, ARG_TEXT, .text = kept_as};
    return (struct event){
        .kind = EVENT_STEP,
        .track = cursor->track,
        .start = step->start,
        .duration = step->end - step->start,
        .value = cursor->next_number++,
        .symbol = trace_writer_symbol(recording->writer, &(struct symbol){.name = "step"}),
        .args = trace_writer_fleeting_args(recording->writer, args, arg_count),
    };
}

/** A process that turns out to be training has a different list of steps from then on. */
static void follow_kind(const struct step_log *log, struct step_cursor *cursor)
{
    if (step_log_is_training(log) && !cursor->in_training_steps && cursor->has_track)
        cursor->next = 0;
    cursor->in_training_steps = step_log_is_training(log);
}

void steps_write(const struct recording *recording, struct step_cursor *cursor, size_t end)
{
    const struct step_log *log = recording_steps(recording);
    int64_t since = recording_since(recording);
    for (follow_kind(log, cursor); since && cursor->next < end; cursor->next++) {
        struct step step = step_log_get(log, cursor->next);
        if (step.start < since)
            continue;
        struct event event = steps_event(recording, cursor, &step, NULL);
        feed_event(recording->feed, &event);
    }
}

size_t steps_settled(const struct recording *recording, size_t first)
{
    const struct step_log *log = recording_steps(recording);
    for (; first + 1 < step_log_count(log); first++) {
        struct step step = step_log_get(log, first);
        if (step_log_awaits_loss(log, &step))
            break;
    }
    return first;
}

void steps_write_settled(const struct recording *recording, struct step_cursor *cursor)
{
    const struct step_log *log = recording_steps(recording);
    if (!cursor->has_track) // what was passed over may have been of the other kind
        cursor->next = 0;
    follow_kind(log, cursor);
    steps_write(recording, cursor, steps_settled(recording, cursor->next));
    if (cursor->has_track && cursor->next > 2 * REMEMBERED_STEPS) {
        step_log_forget(pool_steps(recording->pool), cursor->next - REMEMBERED_STEPS);
        cursor->next = REMEMBERED_STEPS;
    }
}

bool steps_due(const struct recording *recording, const struct step_request *request)
{
    const struct step_log *log = recording_steps(recording);
    size_t first = step_log_first_from(log, request->origin), made = step_log_count(log) - first;
    if (made + 1 >= request->skip)
        return true;
    if (!made)
        return false;
    int64_t typical = (log->last_progress - step_log_get(log, first).start) / (int64_t)made;
    return (double)typical * (double)(request->skip - made) < RECORDING_LEAD;
}

static size_t first_wanted(const struct recording *recording, const struct step_request *request)
{
    if (recording->has_first_step)
        return recording->first_step;
    const struct step_log *log = recording_steps(recording);
    size_t after_skipped = step_log_first_from(log, request->origin) + request->skip;
    return MAX(after_skipped, step_log_first_from(log, recording_since(recording) ?: INT64_MAX));
}

bool is_training_rank(const struct recording *recording)
{
    return recording_rank(recording) >= 0 && step_log_is_training(recording_steps(recording));
}

/** A step that all ranks are to begin with. */
struct lead {
    const struct step_log *log; // NULL if there is none yet
    size_t index;
};

/** Of the ranks' first wanted steps, the latest; or a later one, if a rank missed that. */
static struct lead choose_lead(const recording_list *all, const struct step_request *request)
{
    struct lead lead = {0};
    VECTOR_EACH (rank, all) {
        const struct step_log *log = recording_steps(rank);
        size_t first = first_wanted(rank, request);
        if (!is_training_rank(rank) || first >= step_log_count(log))
            continue;
        if (rank->has_first_step)
            return (struct lead){log, first};
        if (!lead.log || step_log_get(log, first).start > step_log_get(lead.log, lead.index).start)
            lead = (struct lead){log, first};
    }
    VECTOR_EACH (rank, all)
        while (lead.log && is_training_rank(rank) && lead.index < step_log_count(lead.log) &&
               step_match(recording_steps(rank), lead.log, lead.index) <
                   first_wanted(rank, request))
            lead.index++;
    return lead;
}

struct step_range steps_choose(const recording_list *all, const struct recording *recording,
                               const struct step_request *request)
{
    const struct step_log *log = recording_steps(recording);
    size_t first = first_wanted(recording, request), total = step_log_count(log);
    if (first < total && is_training_rank(recording) && !recording->has_first_step) {
        struct lead lead = choose_lead(all, request);
        first = MAX(first, step_match(log, lead.log, lead.index));
    }
    return (struct step_range){
        .first = first,
        .count = first < total ? MIN(total - first, request->count) : 0,
        .skipped = MIN(total - step_log_first_from(log, request->origin), request->skip),
    };
}

void steps_write_chosen(struct recording *recording, struct step_cursor *cursor,
                        struct step_range range, const struct step_request *request)
{
    if (!recording->has_first_step)
        *cursor = (struct step_cursor){.next = range.first, .next_number = request->skip};
    recording->has_first_step = true;
    recording->first_step = range.first;
    steps_write(recording, cursor, range.first + range.count);
}
