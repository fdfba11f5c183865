// Processes that join a capture under way, and those that end before it does.
#include <fcntl.h>

#include "base/proc.h"
#include "record/capture_state.h"

#define SHORT_LIFE SECOND

static void note_exec(struct capture *capture, const struct recording *successor)
{
    for (struct recording *old = capture->recordings->items; old < successor; old++) {
        if (old->target->pid != successor->target->pid || old->is_finished || old->called_exec)
            continue;
        old->called_exec = true;
        old->gone_at = old->gone_at ?: successor->arrived_at;
    }
}

void capture_take_arrivals(struct capture *capture)
{
    recording_list *all = capture->recordings;
    size_t count = capture->arrivals ? arrivals_take(capture->arrivals, all) : 0;
    for (size_t i = all->count - count; i < all->count; i++) {
        note_exec(capture, &all->items[i]);
        recording_enter(&all->items[i], capture->writer, capture->host);
    }
}

void capture_list(struct capture *capture, struct recording *recording)
{
    trace_writer_list_process(capture->writer, recording->process);
    if (capture->files)
        file_series_include(capture->files, recording->process, recording->arrived_at);
}

void capture_list_lasting(struct capture *capture)
{
    int64_t now = clock_now();
    EACH_RECORDING (recording, capture)
        if (!recording->is_finished &&
            (!recording->arrived_at || recording->failure ||
             (now > recording->arrived_at + SHORT_LIFE && recording_live(recording))))
            capture_list(capture, recording);
}

bool capture_is_open_ended(const struct capture *capture)
{
    const struct capture_options *options = capture->options;
    return options->rotation ||
           !(options->duration || options->steps || options->slower_than || options->ranges);
}

/** A process that is exiting has no program any more. */
static bool runs_another_program(const struct recording *recording)
{
    SCOPED(fd) int program = proc_open(O_PATH, "/proc/%d/exe", recording->target->pid);
    return recording->called_exec || program >= 0;
}

static const char *early_end_of(const struct capture *capture, const struct recording *recording)
{
    if (!capture_has_probe(capture))
        return recording_process_runs(recording) ? NULL : "ended";
    bool may_exit = capture->arrivals || capture_is_open_ended(capture);
    if (may_exit && recording_exited(recording))
        return NULL;
    // Shells leave by _exit, which looks like a crash. The launcher tells how its own child ended.
    if (capture->arrivals && recording->gone_at &&
        (recording->target->named || runs_another_program(recording)))
        return NULL;
    return recording_early_end(recording);
}

void capture_note_end_of(struct capture *capture, const struct recording *recording)
{
    // Loader workers and other children come and go.
    if (!recording->target->named && !step_log_is_active(recording_steps(recording)))
        return;
    const char *what = early_end_of(capture, recording);
    if (what)
        capture_note_ending(capture, "process %d %s", recording->target->pid, what);
}

void capture_finish_recording(struct capture *capture, struct recording *recording, int64_t latest)
{
    int64_t end = recording_finish(recording, latest);
    if (!capture->options->steps && !capture->sieve)
        steps_write(recording, &recording->cursor, step_log_count(recording_steps(recording)));
    capture->window.end = MAX(capture->window.end, end);
}

static bool has_ended(const struct capture *capture, const struct recording *recording)
{
    if (recording->channel)
        return (recording->gone_at || recording_exited(recording)) && !engine_is_awaited(recording);
    return recording->called_exec || (capture->is_checkpoint && !recording_process_runs(recording));
}

static void retire(struct capture *capture, struct recording *recording)
{
    if (capture->ranges)
        ranges_part_with(capture, recording);
    capture_note_end_of(capture, recording);
    capture_finish_recording(capture, recording, clock_now());
    if ((recording->target->named && !recording->called_exec) || recording_dropped(recording))
        capture_list(capture, recording);
    recording_describe(recording);
    recording->is_finished = true;
    if (capture->files)
        file_series_part_with(capture->files, recording->process);
    outside_remove(capture->outside, recording);
    guard_remove(capture->guard, recording->channel);
    if (recording->channel)
        wire_release_pages(recording->channel->shared);
}

/** Steps are chosen among all processes, at the end. */
static bool is_still_needed(const struct capture *capture, const struct recording *recording)
{
    return !capture->arrivals || ((capture->options->steps || capture->sieve) &&
                                  step_log_is_active(recording_steps(recording)));
}

void capture_retire_ended(struct capture *capture)
{
    if (!capture->arrivals && !capture->files)
        return;
    EACH_RECORDING (recording, capture)
        if (!recording->is_finished && has_ended(capture, recording))
            retire(capture, recording);
    size_t kept = 0;
    EACH_RECORDING (recording, capture) {
        if (!recording->is_finished || is_still_needed(capture, recording)) {
            capture->recordings->items[kept++] = *recording;
            continue;
        }
        capture->past_events += recording->feed ? feed_event_count(recording->feed) : 0;
        capture->past_drops += recording_dropped(recording);
        recording_free(recording);
    }
    capture->recordings->count = kept;
}
