#include <stdarg.h>

#include "record/capture_state.h"

#define IDLE_NAP (5 * MILLISECOND)
#define BUSY_BYTES (1 << 20) // after a drain of this much, there is no nap
#define PROGRESS_INTERVAL (100 * MILLISECOND)
#define FLUSH_INTERVAL SECOND
#define ANCHOR_INTERVAL (60 * SECOND)
#define SAMPLER_PATIENCE (1500 * MILLISECOND)

void capture_note_ending(struct capture *capture, const char *format, ...)
{
    if (*capture->result->note)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(capture->result->note, sizeof(capture->result->note), format, arguments);
    va_end(arguments);
}

bool capture_has_probe(const struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (recording->channel)
            return true;
    return capture->arrivals;
}

bool capture_job_ended(const struct capture *capture)
{
    if (capture->arrivals)
        return capture->arrivals->job_ended;
    bool only_samples =
        !capture_has_probe(capture) && !outside_reached(capture->outside, SAMPLER_ENDED);
    EACH_RECORDING (recording, capture)
        if (only_samples ? recording_process_runs(recording) : recording_live(recording))
            return false;
    return true;
}

const struct error *capture_failure(const struct capture *capture)
{
    return trace_writer_failure(capture->writer)
               ?: capture->files ? file_series_failure(capture->files)
                                 : NULL;
}

bool capture_must_end(const struct capture *capture)
{
    return capture_job_ended(capture) || *capture->options->interrupted ||
           capture->guard->shortage || capture_failure(capture) || capture_rotates_in_vain(capture);
}

static void request_all(struct capture *capture, enum wire_phase phase)
{
    if (capture->arrivals)
        arrivals_request(capture->arrivals, phase);
    capture_take_arrivals(capture);
    EACH_RECORDING (recording, capture)
        if (recording->channel)
            channel_request(recording->channel, phase);
}

void capture_write_anchor(struct capture *capture)
{
    trace_writer_anchor(capture->writer, &(struct trace_anchor){capture->host, clock_now(),
                                                                clock_read(CLOCK_REALTIME)});
    capture->next_anchor = clock_now() + ANCHOR_INTERVAL;
}

void capture_describe_all(struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (!recording->is_finished)
            recording_describe(recording);
    outside_describe(capture->outside, capture->writer);
}

static void write_settled_steps(struct capture *capture, struct recording *recording)
{
    struct step_cursor *cursor = &recording->cursor;
    if (!capture->options->steps) {
        steps_write_settled(recording, cursor);
        return;
    }
    struct step_range range = capture_chosen_steps(capture, recording);
    size_t settled = steps_settled(recording, MAX(range.first, cursor->next));
    range.count = MIN(range.count, settled - range.first);
    if (range.count)
        steps_write_chosen(recording, cursor, range, &capture->step_request);
}

/** Keeps the file good enough to open, should this program be killed. */
static void checkpoint(struct capture *capture)
{
    capture->next_flush = clock_now() + FLUSH_INTERVAL;
    if (clock_now() >= capture->next_anchor)
        capture_write_anchor(capture);
    EACH_RECORDING (recording, capture)
        if (!capture->sieve)
            write_settled_steps(capture, recording);
    capture_describe_all(capture);
    if (capture->files)
        file_series_flush(capture->files);
    else
        trace_writer_flush(capture->writer);
}

static void poll_all(struct capture *capture, int64_t nap)
{
    size_t bytes = 0;
    capture->is_checkpoint = capture->window.start && clock_now() >= capture->next_flush;
    capture_take_arrivals(capture);
    EACH_RECORDING (recording, capture)
        bytes += recording_poll(recording);
    outside_drain(capture->outside, capture->writer);
    if (capture->files)
        capture_find_windows(capture);
    capture_list_lasting(capture);
    capture_retire_ended(capture);
    if (capture->files)
        capture_route_events(capture);
    if (capture->sieve)
        step_sieve_advance(capture->sieve);
    if (capture->is_checkpoint)
        checkpoint(capture);
    if (bytes < BUSY_BYTES)
        clock_sleep(nap);
}

static bool all_meet(const struct capture *capture, bool (*condition)(const struct recording *))
{
    EACH_RECORDING (recording, capture)
        if (recording_live(recording) && !condition(recording))
            return false;
    return true;
}

void capture_wait_for_all(struct capture *capture, bool (*condition)(const struct recording *),
                          int64_t patience)
{
    int64_t deadline = clock_now() + patience;
    capture_take_arrivals(capture);
    while (!all_meet(capture, condition) && clock_now() < deadline)
        poll_all(capture, MILLISECOND);
}

void capture_wait_for_start(struct capture *capture)
{
    for (int64_t left;
         (left = capture->options->start_at - clock_now()) > 0 && !capture_must_end(capture);)
        poll_all(capture, MIN(left, 10 * MILLISECOND));
}

void capture_wait_for_samplers(struct capture *capture, enum sampler_phase phase, int64_t patience)
{
    int64_t deadline = clock_now() + patience;
    while (!outside_reached(capture->outside, phase) && clock_now() < deadline)
        poll_all(capture, MILLISECOND);
}

static bool awaits_engine(const struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (engine_is_awaited(recording))
            return true;
    return false;
}

static bool never(const struct recording *recording)
{
    (void)recording;
    return false;
}

static bool is_on(const struct recording *recording)
{
    return recording_since(recording);
}

bool capture_awaits(const struct recording *recording)
{
    return recording_live(recording) && step_log_is_active(recording_steps(recording));
}

static struct capture_progress measure(const struct capture *capture)
{
    struct capture_progress progress = {.recording = capture->window.start,
                                        .events = capture->outside->events + capture->past_events,
                                        .dropped = capture->past_drops};
    int64_t now = clock_now(), last_step = capture->step_request.origin;
    bool first = true;
    progress.awaits_range = capture->ranges && !ranges_begun(capture->ranges);
    EACH_RECORDING (recording, capture) {
        progress.events += recording->feed ? feed_event_count(recording->feed) : 0;
        progress.dropped += recording_dropped(recording);
        progress.will_pause |= engine_is_running(recording);
        if (!capture->options->steps || !capture_awaits(recording))
            continue;
        struct step_range range = capture_chosen_steps(capture, recording);
        if (first || range.skipped + range.count < progress.skipped + progress.steps) {
            progress.steps = range.count;
            progress.skipped = range.skipped;
            last_step = recording_steps(recording)->last_progress;
        }
        first = false;
    }
    if (capture->sieve) {
        progress.tally = step_sieve_tally(capture->sieve);
        last_step = progress.tally.last_end;
    }
    if (last_step > now + SECOND) // a time that the job made up would put off the timeout
        last_step = 0;
    progress.elapsed = now - (capture->window.start ?: now);
    progress.since_last_step = now - MAX(last_step, capture->step_request.origin);
    return progress;
}

struct capture_progress capture_poll_and_show(struct capture *capture)
{
    struct capture_progress progress = measure(capture);
    if (capture->options->show_progress && clock_now() >= capture->next_progress) {
        capture->options->show_progress(capture->options, &progress);
        capture->next_progress = clock_now() + PROGRESS_INTERVAL;
    }
    poll_all(capture, IDLE_NAP);
    return measure(capture);
}

int64_t capture_origin(const struct capture *capture)
{
    return (capture->arrivals ? capture->arrivals->job_started_at : 0) ?: clock_now();
}

/** Short if the job pays meanwhile for being recorded. */
static int64_t first_sample_patience(const struct capture *capture)
{
    bool costs_job = capture->options->sources & (SOURCE_BIT(WIRE_SOURCE_COUNT) - 1);
    return costs_job ? SAMPLER_TOLERANCE : SAMPLER_START_PATIENCE;
}

void capture_start_recording(struct capture *capture)
{
    if (capture->output)
        output_file_use(capture->output);
    capture->next_progress = 0;
    if (capture->arrivals && (capture->window.start = capture->arrivals->recording_since))
        return;
    int64_t asked_at = clock_now();
    outside_request(capture->outside, SAMPLER_SAMPLING);
    request_all(capture, WIRE_PHASE_RECORD);
    capture_wait_for_all(capture, is_on, PYTHON_PATIENCE);
    // Amounts count from the first sample, which must precede the word that recording has begun.
    capture_wait_for_samplers(capture, SAMPLER_SAMPLING, first_sample_patience(capture));
    capture->window.start = asked_at;
}

void capture_stop_recording(struct capture *capture)
{
    capture->is_stopping = true;
    request_all(capture, WIRE_PHASE_STOP);
    outside_request(capture->outside, SAMPLER_ENDED);
    poll_all(capture, 0);
    capture_wait_for_all(capture, never, PROBE_PATIENCE);
    while (awaits_engine(capture))
        poll_all(capture, IDLE_NAP);
    capture_wait_for_samplers(capture, SAMPLER_ENDED, SAMPLER_PATIENCE);
}
