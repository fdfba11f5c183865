#include <string.h>

#include "record/capture_state.h"

#define LATE_RANK_PATIENCE (10 * SECOND)
#define FIRST_SIGN_PATIENCE (500 * MILLISECOND)

struct step_range capture_chosen_steps(const struct capture *capture,
                                       const struct recording *recording)
{
    return steps_choose(capture->recordings, recording, &capture->step_request);
}

struct error *capture_check_step_entry(const struct capture *capture)
{
    char reason[WIRE_TEXT_SIZE], best[WIRE_TEXT_SIZE] = "";
    if (!capture->options->step_entry)
        return NULL;
    EACH_RECORDING (recording, capture) {
        if (!recording->feed)
            continue;
        if (!recording_step_problem(recording, reason))
            return NULL;
        // Workers come after their launcher, and know more about the job's code.
        memcpy(best, reason, sizeof(best));
    }
    return *best ? error_new(ERROR_NOT_FOUND, "%s", best) : NULL;
}

const char *capture_why_no_steps(const struct capture *capture)
{
    const struct capture_options *options = capture->options;
    bool saw_backward = false, saw_boundary = false;
    EACH_RECORDING (recording, capture) {
        saw_backward |= recording_steps(recording)->passes.count > 0;
        saw_boundary |= step_log_boundary(recording_steps(recording)) != NULL;
    }
    if (saw_boundary && capture->arrivals && capture_job_ended(capture))
        return "a step counts from the end of the one before; run more of them, or lower --skip";
    if (saw_boundary)
        return options->step_timeout
                   ? "the job is idle, stuck or slower than that; 'gputap diagnose' finds a hang. "
                     "Otherwise raise --timeout, or use -d"
                   : "the job is idle, stuck or slower than that; wait longer";
    if (options->step_entry)
        return options->step_timeout
                   ? "the step entry was never called, or never returned; 'gputap diagnose' finds "
                     "a hang. Otherwise check --step-entry, or use -d"
                   : "the step entry was never called; check --step-entry";
    if (!options->step_timeout)
        return "no optimizer or engine that gputap knows ran; name the function that makes one "
               "step with --step-entry MODULE:FUNCTION";
    return saw_backward
               ? "backward() ran, but no optimizer that gputap knows; name the function "
                 "that makes one step with --step-entry MODULE:FUNCTION, or raise --timeout"
               : "no optimizer and no vLLM or SGLang engine ran; 'gputap diagnose' finds a hang. "
                 "Otherwise name the function that makes one step with --step-entry "
                 "MODULE:FUNCTION, or use -d";
}

static struct error *explain_missing_steps(const struct capture *capture, size_t made)
{
    const struct capture_options *options = capture->options;
    return error_new(ERROR_NOT_FOUND, "timed out with %zu of %zu steps, after %g s without one: %s",
                     made, options->steps, (double)options->step_timeout / SECOND,
                     capture_why_no_steps(capture));
}

static bool any_steps_due(const struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (steps_due(recording, &capture->step_request))
            return true;
    return false;
}

static bool all_steps_made(const struct capture *capture)
{
    bool any = false;
    EACH_RECORDING (recording, capture) {
        size_t count = capture_chosen_steps(capture, recording).count;
        if (capture_awaits(recording) && count < capture->options->steps)
            return false;
        // In a launched job, another process may yet make them.
        any |=
            count == capture->options->steps || (!capture->arrivals && !recording_live(recording) &&
                                                 step_log_count(recording_steps(recording)));
    }
    return any;
}

static bool has_stepping_rank(const struct capture *capture, int rank)
{
    EACH_RECORDING (recording, capture)
        if (recording_rank(recording) == rank && step_log_is_active(recording_steps(recording)))
            return true;
    return false;
}

/** The ranks of a launched job finish loading at different times. */
static bool awaits_rank(const struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (capture->arrivals && recording_live(recording) && recording_rank(recording) >= 0 &&
            !has_stepping_rank(capture, recording_rank(recording)))
            return true;
    return false;
}

/** A few short steps can be over before a busy machine has let another process end its first. */
static bool awaits_first_sign(const struct capture *capture)
{
    char reason[WIRE_TEXT_SIZE];
    if (clock_now() > capture->step_request.origin + FIRST_SIGN_PATIENCE)
        return false;
    EACH_RECORDING (recording, capture)
        if (recording_live(recording) && !step_log_is_active(recording_steps(recording)) &&
            !recording_step_problem(recording, reason))
            return true;
    return false;
}

/** *made_at is when the processes that step had first made enough. */
static bool is_done(const struct capture *capture, int64_t *made_at)
{
    if (!all_steps_made(capture) || awaits_first_sign(capture))
        return false;
    *made_at = *made_at ?: clock_now();
    return !awaits_rank(capture) || clock_now() > *made_at + LATE_RANK_PATIENCE;
}

static void note_too_few_steps(struct capture *capture)
{
    size_t most = 0;
    EACH_RECORDING (recording, capture)
        most = MAX(most, capture_chosen_steps(capture, recording).count);
    if (most < capture->options->steps)
        capture_note_ending(capture, "the job ended after %zu of %zu steps%s%s", most,
                            capture->options->steps, most ? "" : ": ",
                            most ? "" : capture_why_no_steps(capture));
}

struct error *capture_record_steps(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    capture->step_request =
        (struct step_request){capture_origin(capture), options->steps, options->skip};
    if (capture->arrivals && capture->arrivals->recording_since)
        capture_start_recording(capture);
    for (int64_t made_at = 0; !capture_must_end(capture) && !is_done(capture, &made_at);) {
        if (!capture->window.start && any_steps_due(capture))
            capture_start_recording(capture);
        // If the disk holds us up, the probes need not wait for us to see that time is up.
        EACH_RECORDING (recording, capture)
            if (options->step_timeout)
                recording_set_deadline(recording,
                                       clock_now() + options->step_timeout + PROBE_PATIENCE);
        struct capture_progress progress = capture_poll_and_show(capture);
        if (options->step_timeout && progress.since_last_step > options->step_timeout &&
            !all_steps_made(capture))
            return explain_missing_steps(capture, progress.steps);
    }
    return NULL;
}

void capture_note_unawaited(struct capture *capture)
{
    EACH_RECORDING (recording, capture) {
        const struct target *target = recording->target;
        size_t count = capture_chosen_steps(capture, recording).count;
        if (count && count < capture->options->steps && !recording->is_finished)
            capture_note_ending(
                capture,
                "process %d had made %zu of %zu steps when the others were done; if its steps "
                "are slower, attach to it alone",
                target->pid, count, capture->options->steps);
        if (!count && !capture->arrivals && target->named && !target->leads_to_others)
            capture_note_ending(
                capture,
                "process %d showed no sign of a step and was not waited for; if its steps "
                "are slower, attach to it alone",
                target->pid);
    }
}

bool capture_write_chosen_steps(struct capture *capture)
{
    if (capture->arrivals && capture->result->job_ended)
        note_too_few_steps(capture);
    struct clip_window hull = {INT64_MAX, 0};
    if (!clip_plans_fill(&capture->plans, trace_writer_process_count(capture->writer)))
        return false;
    EACH_RECORDING (recording, capture) {
        struct step_range range = capture_chosen_steps(capture, recording);
        if (!range.count)
            continue;
        size_t end = range.first + range.count;
        steps_write_chosen(recording, &recording->cursor, range, &capture->step_request);
        const struct step_log *log = recording_steps(recording);
        struct clip_window own = {step_log_get(log, range.first).start,
                                  step_log_get(log, end - 1).end};
        if (!vector_push(&capture->plans.items[recording->process].windows, own))
            return false;
        hull = (struct clip_window){MIN(hull.start, own.start), MAX(hull.end, own.end)};
    }
    VECTOR_EACH (plan, &capture->plans)
        if (!plan->windows.count && !vector_push(&plan->windows, hull))
            return false;
    return hull.end;
}
