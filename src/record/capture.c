#include "record/capture_state.h"
#include "record/pace.h"

#define DELAY_NAP (10 * MILLISECOND)
#define PACE_PATIENCE (4 * SECOND)
#define HURRIED_PACE_PATIENCE (500 * MILLISECOND) // after Ctrl-C

bool capture_has_series(const struct capture_options *options)
{
    return options->rotation || (options->settings.trigger && options->ranges != 1);
}

bool capture_wait_out_delay(const struct capture_options *options, const _Atomic bool *job_ended)
{
    for (int64_t start = clock_now(), left; !*options->interrupted && !(job_ended && *job_ended);
         clock_sleep(MIN(left, DELAY_NAP)))
        if ((left = options->delay - (clock_now() - start)) <= 0)
            return true;
    return false;
}

static bool native_sources_prepared(const struct recording *recording)
{
    return recording_prepared(recording, WIRE_SOURCE_GPU) &&
           recording_prepared(recording, WIRE_SOURCE_TORCH);
}

static bool python_prepared(const struct recording *recording)
{
    return recording_prepared(recording, WIRE_SOURCE_SNAPSHOT) &&
           recording_prepared(recording, WIRE_SOURCE_STEPS);
}

static bool wants_more(const struct capture *capture, int64_t elapsed)
{
    const struct capture_options *options = capture->options;
    if (capture->ranges)
        return !ranges_done(capture);
    if (options->rotation || !options->duration || elapsed < options->duration)
        return true;
    EACH_RECORDING (recording, capture)
        if (elapsed < options->longest_duration && recording_live(recording) &&
            options->has_too_little(recording))
            return true;
    return false;
}

static void record_for_duration(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    capture_start_recording(capture);
    int64_t start = capture_origin(capture);
    while (wants_more(capture, clock_now() - start) && !capture_must_end(capture)) {
        EACH_RECORDING (recording, capture)
            if (options->duration && !options->rotation)
                recording_set_deadline(recording,
                                       start + MAX(options->duration, options->longest_duration));
        capture_poll_and_show(capture);
    }
}

static struct error *prepare(struct capture *capture)
{
    if (capture->arrivals && capture->arrivals->job_started_at)
        return NULL;
    capture_wait_for_samplers(capture, SAMPLER_READY, SAMPLER_START_PATIENCE);
    capture_wait_for_all(capture, native_sources_prepared, PROBE_PATIENCE);
    capture_wait_for_all(capture, python_prepared, PYTHON_PATIENCE);
    return capture_check_step_entry(capture);
}

static struct error *record(struct capture *capture)
{
    struct error *error = prepare(capture);
    if (error)
        return error;
    capture_wait_for_start(capture);
    if (capture->sieve)
        return capture_record_slow_steps(capture);
    if (capture->options->steps)
        return capture_record_steps(capture);
    record_for_duration(capture);
    return NULL;
}

static void note_why_it_ended(struct capture *capture, const struct error *failure)
{
    if (failure)
        capture_note_ending(capture, "%s", failure->message);
    if (*capture->options->interrupted && !capture_is_open_ended(capture))
        capture_note_ending(capture, "interrupted");
    EACH_RECORDING (recording, capture)
        if (!recording->is_finished)
            capture_note_end_of(capture, recording);
    if (capture->arrivals && capture->result->job_ended)
        capture_note_ending(capture, "%s", capture->arrivals->mishap);
}

/** Returns whether the trace is to be trimmed to the capture's windows. */
static bool write_ending(struct capture *capture, int64_t asked_at, bool times_steps)
{
    EACH_RECORDING (recording, capture)
        if (!recording->is_finished)
            capture_finish_recording(capture, recording,
                                     recording_live(recording) ? asked_at : clock_now());
    outside_drain(capture->outside, capture->writer);
    if (!capture_has_probe(capture))
        capture->window.end = asked_at;
    if (capture->arrivals)
        capture->window.end = MAX(capture->window.end, asked_at);
    bool has_steps = capture->options->steps && capture_write_chosen_steps(capture);
    if (has_steps)
        capture_note_unawaited(capture);
    if (capture->sieve) {
        capture_write_slow_steps(capture);
        has_steps = capture->result->tally.seen;
    }
    capture->window.start = capture->window.start ?: capture->window.end;
    capture->window.end = MAX(capture->window.start, capture->window.end);
    capture->window.note = capture->result->note;
    capture->result->window = capture->window;
    trace_writer_window(capture->writer, &capture->window);
    trace_writer_flush(capture->writer);
    if (times_steps)
        pace_measure(capture->recordings,
                     *capture->options->interrupted ? HURRIED_PACE_PATIENCE : PACE_PATIENCE);
    EACH_RECORDING (recording, capture)
        if (!recording->is_finished)
            recording_describe(recording);
    capture_write_anchor(capture);
    return has_steps;
}

static struct error *begin(struct capture *capture)
{
    capture_write_anchor(capture);
    if (capture->arrivals)
        return NULL;
    struct error *error = guard_start(capture->guard, capture->options->interrupted);
    if (error)
        return error;
    EACH_RECORDING (recording, capture)
        if (recording->channel && !guard_add(capture->guard, recording->channel))
            return error_no_memory();
    EACH_RECORDING (recording, capture) {
        if (recording->channel)
            engine_set_limit(recording->channel, capture->recordings->count);
        recording_enter(recording, capture->writer, capture->host);
        recording_ask(recording, capture->options);
    }
    return outside_open(capture->outside, capture->recordings, capture->options);
}

struct error *capture_conduct(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    SCOPED(outside) struct outside outside = {0};
    SCOPED(guard) struct guard guard = {0};
    SCOPED(step_sieve) struct step_sieve *sieve = NULL;
    if (options->slower_than &&
        !(sieve = step_sieve_open(capture->recordings, capture->writer, options->slower_than,
                                  options->slow_steps)))
        return error_no_memory();
    capture->sieve = sieve;
    capture->outside = capture->arrivals ? &capture->arrivals->outside : &outside;
    capture->guard = capture->arrivals ? &capture->arrivals->guard : &guard;
    SCOPED(error) struct error *error = begin(capture);
    if (error)
        return TAKE(error);

    error = record(capture);
    int64_t asked_at = clock_now();
    capture->result->job_ended = capture_job_ended(capture);
    capture->result->window_ended = !error && !capture_must_end(capture);
    capture_stop_recording(capture);
    SCOPED(error) struct error *shortage = guard_stop(capture->guard);
    if (error && !capture->window.start)
        return TAKE(error);
    struct error *absence = capture->ranges ? ranges_finish(capture) : NULL;
    if (absence)
        return absence;

    EACH_RECORDING (recording, capture)
        if (!recording->is_finished)
            capture_list(capture, recording);
    note_why_it_ended(capture, error ?: shortage ?: capture_failure(capture));
    bool has_samples = outside_describe(capture->outside, capture->writer);
    bool has_steps = write_ending(capture, asked_at, capture->output && !error && !shortage);
    capture->result->saved = true;
    if (!has_steps)
        clip_plans_free(&capture->plans);
    if (!error && (options->steps || sieve) && !has_steps && !*options->interrupted)
        return error_new(ERROR_NOT_FOUND, "no whole step was recorded: %s", capture->result->note);
    if (!error && !has_samples && !capture_has_probe(capture))
        return error_new(ERROR_UNSUPPORTED,
                         "no source could be recorded; each one's reason is under Missing");
    return TAKE(error);
}

struct error *capture_into(recording_list *recordings, const struct capture_options *options,
                           struct trace_writer *writer, uint32_t host,
                           struct capture_result *result)
{
    *result = (struct capture_result){0};
    struct capture capture = {.options = options,
                              .recordings = recordings,
                              .writer = writer,
                              .host = host,
                              .result = result};
    return capture_conduct(&capture);
}
