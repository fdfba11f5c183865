#include <sys/utsname.h>

#include "record/capture_state.h"
#include "record/pace.h"

#define SAMPLER_START_PATIENCE (5 * SECOND)
#define PACE_PATIENCE (4 * SECOND)
#define HURRIED_PACE_PATIENCE (500 * MILLISECOND) // after Ctrl-C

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
    if (elapsed < options->duration)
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
    int64_t start = clock_now();
    EACH_RECORDING (recording, capture)
        recording_set_deadline(recording,
                               start + MAX(options->duration, options->longest_duration));
    while (wants_more(capture, clock_now() - start) && !capture_must_end(capture))
        capture_poll_and_show(capture);
}

static struct error *record(struct capture *capture)
{
    capture_wait_for_samplers(capture, SAMPLER_READY, SAMPLER_START_PATIENCE);
    capture_wait_for_all(capture, native_sources_prepared, PROBE_PATIENCE);
    capture_wait_for_all(capture, python_prepared, PYTHON_PATIENCE);
    struct error *error = capture_check_step_entry(capture);
    if (error)
        return error;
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
    if (*capture->options->interrupted)
        capture_note_ending(capture, "interrupted");
    EACH_RECORDING (recording, capture) {
        const char *what = capture_has_probe(capture)          ? recording_early_end(recording)
                           : recording_process_runs(recording) ? NULL
                                                               : "ended";
        // Loader workers and other children come and go.
        if (what && (recording->target->named || step_log_is_active(recording_steps(recording))))
            capture_note_ending(capture, "process %d %s", recording->target->pid, what);
    }
}

/** Returns whether the trace is to be trimmed to the capture's windows. */
static bool write_ending(struct capture *capture, int64_t asked_at, bool times_steps)
{
    EACH_RECORDING (recording, capture) {
        int64_t end =
            recording_finish(recording, recording_live(recording) ? asked_at : clock_now());
        capture->window.end = MAX(capture->window.end, end);
        if (!capture->options->steps && !capture->sieve)
            steps_write(recording, &capture->cursors[capture_index_of(capture, recording)],
                        step_log_count(recording_steps(recording)));
    }
    outside_drain(capture->outside, capture->writer);
    if (!capture_has_probe(capture))
        capture->window.end = asked_at;
    bool has_steps = capture->options->steps && capture_write_chosen_steps(capture);
    if (has_steps)
        capture_note_stepless(capture);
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
        recording_describe(recording);
    capture_write_anchor(capture);
    return has_steps;
}

static struct error *begin(struct capture *capture)
{
    capture_write_anchor(capture);
    EACH_RECORDING (recording, capture) {
        if (recording->channel)
            channel_configure(recording->channel, capture->options->engine,
                              &capture->options->settings);
        engine_set_limit(recording, capture->recordings->count);
    }
    EACH_RECORDING (recording, capture)
        recording_begin(recording, capture->writer, capture->host, capture->options->sources,
                        capture->options->step_entry);
    return outside_open(capture->outside, capture->recordings, capture->options->sources,
                        capture->options->gpu_fields);
}

/** Takes a capture that has its options, recordings, writer, host, result and any output. */
static struct error *run(struct capture capture, struct clip_plan *plans, bool *needs_trim)
{
    const struct capture_options *options = capture.options;
    SCOPED(memory)
    struct step_cursor *cursors = calloc(capture.recordings->count, sizeof(*cursors));
    if (!cursors)
        return error_no_memory();
    SCOPED(outside) struct outside outside = {0};
    capture.cursors = cursors;
    SCOPED(step_sieve) struct step_sieve *sieve = NULL;
    if (options->slower_than &&
        !(sieve = step_sieve_open(capture.recordings, capture.writer, options->slower_than,
                                  options->slow_steps)))
        return error_no_memory();
    capture.sieve = sieve;
    capture.plans = plans;
    capture.outside = &outside;
    capture.guard =
        (struct guard){.recordings = capture.recordings, .interrupted = options->interrupted};
    SCOPED(error) struct error *error = begin(&capture) ?: guard_start(&capture.guard);
    if (error)
        return TAKE(error);

    error = record(&capture);
    int64_t asked_at = clock_now();
    capture_stop_recording(&capture);
    SCOPED(error) struct error *shortage = guard_stop(&capture.guard);
    if (error && !capture.window.start)
        return TAKE(error);

    capture_replace_old_file(capture.output);
    note_why_it_ended(&capture, error ?: shortage ?: trace_writer_failure(capture.writer));
    bool has_samples = outside_describe(&outside, capture.writer);
    *needs_trim = write_ending(&capture, asked_at, capture.output && !error && !shortage);
    capture.result->saved = true;
    if (!error && (options->steps || sieve) && !*needs_trim && !*options->interrupted)
        return error_new(ERROR_NOT_FOUND, "no whole step was recorded: %s", capture.result->note);
    if (!error && !has_samples && !capture_has_probe(&capture))
        return error_new(ERROR_UNSUPPORTED,
                         "no source could be recorded; each one's reason is under Missing");
    return TAKE(error);
}

struct plans {
    struct clip_plan *items;
    size_t count;
};

static void scoped_plans(struct plans *plans)
{
    VECTOR_EACH (plan, plans)
        scoped_clip_plan(plan);
}

struct error *capture_run(recording_list *recordings, const struct capture_options *options,
                          struct capture_output *output, struct capture_result *result)
{
    *result = (struct capture_result){0};
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    SCOPED(error)
    struct error *error =
        trace_writer_open(output->fd, output->destination ?: output->path, &writer);
    if (error)
        return TAKE(error);
    SCOPED(memory) struct clip_plan *items = calloc(recordings->count, sizeof(*items));
    SCOPED(plans) struct plans plans = {items, items ? recordings->count : 0};
    if (!items)
        return error_no_memory();
    struct utsname system;
    uname(&system);
    struct capture capture = {
        .options = options,
        .output = output,
        .recordings = recordings,
        .writer = writer,
        .host = trace_writer_host(writer, &(struct trace_host){system.nodename}),
        .result = result,
    };
    bool needs_trim = false;
    error = run(capture, items, &needs_trim);
    if (!result->saved)
        return TAKE(error);
    SCOPED(error) struct error *unsaved = trace_writer_close(TAKE(writer));
    if (needs_trim && !unsaved)
        unsaved = trim_trace(output->path, items, recordings->count);
    return error ? TAKE(error) : TAKE(unsaved);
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
    return run(capture, NULL, &(bool){false});
}
