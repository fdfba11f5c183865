// A capture that goes into a series of files: by rotation, or by ranges.
#include "record/capture_state.h"
#include "record/decode/open_spans.h"

static void rotate(struct capture *capture, int64_t time)
{
    struct file_series *files = capture->files;
    size_t next = file_series_count(files);
    if (next) {
        capture_describe_all(capture);
        file_series_claim_drops(files);
    }
    capture_write_anchor(capture);
    file_series_window(files, next, ALL_PROCESSES, (struct clip_window){time, INT64_MAX});
    if (file_series_count(files) == next)
        return;
    if (next) {
        file_series_window(files, next - 1, ALL_PROCESSES,
                           (struct clip_window){capture->file_start, time});
        file_series_note(files, next - 1, "%s", capture->result->note);
        *capture->result->note = '\0';
        file_series_close_until(files, next);
    }
    capture->file_start = time;
}

static void rotate_if_due(struct capture *capture)
{
    if (!file_series_count(capture->files))
        rotate(capture, capture->window.start);
    // After a hold-up, one file is longer, rather than many being made at once.
    int64_t elapsed = clock_now() - capture->file_start, duration = capture->options->duration;
    if (elapsed >= duration && !capture->is_stopping)
        rotate(capture, capture->file_start + elapsed - elapsed % duration);
}

bool capture_rotates_in_vain(const struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (capture->options->rotation && recording_gave_up(recording))
            return true;
    return false;
}

void capture_find_windows(struct capture *capture)
{
    if (capture->ranges)
        ranges_poll(capture);
    if (capture->options->rotation && capture->window.start)
        rotate_if_due(capture);
}

static void add_running(void *files, const struct event *span)
{
    file_series_add_running(files, span);
}

/** Has each source write what it holds of the time before `end`. */
static void settle(struct capture *capture, int64_t end)
{
    EACH_RECORDING (recording, capture) {
        if (!recording->feed || recording->is_finished)
            continue;
        pool_settle(recording->pool, end);
        steps_write(recording, &recording->cursor,
                    step_log_first_from(recording_steps(recording), end));
    }
    outside_end_frames(capture->outside, capture->writer);
    file_series_route(capture->files);
    EACH_RECORDING (recording, capture)
        if (recording->feed && !recording->is_finished)
            open_spans_visit(recording->feed, add_running, capture->files);
    capture_describe_all(capture);
}

static bool expects_gpu_work(const struct capture *capture)
{
    EACH_RECORDING (recording, capture)
        if (recording_live(recording) && recording_has_on(recording, WIRE_SOURCE_GPU))
            return true;
    return false;
}

void capture_route_events(struct capture *capture)
{
    // Until then it is not known which events are wanted.
    if (!capture->window.start)
        return;
    file_series_route(capture->files);
    for (int64_t end; !capture->is_stopping &&
                      file_series_is_due(capture->files, expects_gpu_work(capture), &end);) {
        settle(capture, end);
        file_series_close_oldest(capture->files);
    }
}
