#include "record/step_window.h"

#include "base/clock.h"

// Enough for a request to reach the probe, and for its sources to switch on.
#define RECORDING_LEAD (200 * MILLISECOND)

static void write_step(const struct recording *recording, struct step_cursor *cursor,
                       const struct step *step)
{
    if (!cursor->has_track)
        cursor->track = trace_writer_track(
            recording->writer,
            &(struct trace_track){recording->process, TRACK_PROCESS, 0, UNKNOWN, "steps"});
    cursor->has_track = true;

    double loss;
    const char *reason = step_log_loss(recording_steps(recording), step, &loss);
    struct arg args[] = {
        reason ? (struct arg){"loss_reason", ARG_TEXT, .text = reason}
               : (struct arg){"loss", ARG_REAL, .real = loss},
        {"micro_batches", ARG_INTEGER, .integer = step->work.pass_count},
        {"updates", ARG_INTEGER, .integer = step->work.update_count},
    };
    size_t arg_count = step->work.update_count ? 3 : step->work.pass_count ? 2 : 1;
    feed_event(recording->feed, &(struct event){
                                    .kind = EVENT_STEP,
                                    .track = cursor->track,
                                    .start = step->start,
                                    .duration = step->end - step->start,
                                    .value = cursor->next_number++,
                                    .symbol = trace_writer_symbol(recording->writer,
                                                                  &(struct symbol){.name = "step"}),
                                    .args = trace_writer_args(recording->writer, args, arg_count),
                                });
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
        if (step.start >= since)
            write_step(recording, cursor, &step);
    }
}

void steps_write_settled(const struct recording *recording, struct step_cursor *cursor)
{
    const struct step_log *log = recording_steps(recording);
    if (!cursor->has_track) // what was passed over may have been of the other kind
        cursor->next = 0;
    follow_kind(log, cursor);
    size_t end = cursor->next;
    for (; end + 1 < step_log_count(log); end++) {
        struct step step = step_log_get(log, end);
        if (step_log_awaits_loss(log, &step))
            break;
    }
    steps_write(recording, cursor, end);
}

/** The index of the first step that starts at `time` or later; the count if there is none. */
static size_t first_from(const struct step_log *log, int64_t time)
{
    size_t low = 0, high = step_log_count(log);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (step_log_get(log, middle).start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool steps_due(const struct recording *recording, const struct step_request *request)
{
    const struct step_log *log = recording_steps(recording);
    size_t first = first_from(log, request->origin), made = step_log_count(log) - first;
    if (made + 1 >= request->skip)
        return true;
    if (!made)
        return false;
    int64_t typical = (log->last_progress - step_log_get(log, first).start) / (int64_t)made;
    return (double)typical * (double)(request->skip - made) < RECORDING_LEAD;
}

static size_t first_wanted(const struct recording *recording, const struct step_request *request)
{
    const struct step_log *log = recording_steps(recording);
    size_t after_skipped = first_from(log, request->origin) + request->skip;
    return MAX(after_skipped, first_from(log, recording_since(recording) ?: INT64_MAX));
}

static bool is_training_rank(const struct recording *recording)
{
    return recording_rank(recording) >= 0 && step_log_is_training(recording_steps(recording));
}

// Ranks end a step at nearly the same time, but recording may have begun between two of them.
static size_t align_with_ranks(const recording_list *all, const struct step_log *log, size_t first,
                               const struct step_request *request)
{
    struct step own = step_log_get(log, first);
    VECTOR_EACH (other, all) {
        const struct step_log *other_log = recording_steps(other);
        size_t other_first = first_wanted(other, request);
        if (!is_training_rank(other) || other_first >= step_log_count(other_log))
            continue;
        int64_t start = step_log_get(other_log, other_first).start;
        if (start - own.start > own.end - start)
            return first + 1;
    }
    return first;
}

struct step_range steps_choose(const recording_list *all, const struct recording *recording,
                               const struct step_request *request)
{
    const struct step_log *log = recording_steps(recording);
    size_t first = first_wanted(recording, request), total = step_log_count(log);
    if (first < total && is_training_rank(recording))
        first = align_with_ranks(all, log, first, request);
    return (struct step_range){
        .first = first,
        .count = first < total ? MIN(total - first, request->count) : 0,
        .skipped = MIN(total - first_from(log, request->origin), request->skip),
    };
}
