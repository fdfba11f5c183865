#include "cli/progress.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"

#define LOG_INTERVAL (5 * SECOND)
#define LONG_WAIT (5 * SECOND)
#define SUSPICIOUS_WAIT (10 * SECOND)
#define LARGE_IMPORT (16 << 20)
#define MEGABYTE 1e6
#define ERASE_LINE "\r\033[K"

// Otherwise the terminal's last line may be a launched job's.
static _Atomic bool is_showing;

void progress_clear(void)
{
    if (atomic_exchange(&is_showing, false))
        fputs(ERASE_LINE, stderr);
}

static void begin_line(void)
{
    fputs(ERASE_LINE, stderr);
    is_showing = true;
}

static bool waits_for_steps(const struct capture_options *options)
{
    return options->steps || options->slower_than;
}

static void print_line(const struct capture_options *options, const struct capture_progress *now)
{
    if (now->awaits_range)
        fputs("Waiting for the range", stderr);
    else if (!now->recording)
        fprintf(stderr, "Skipping steps: %zu of %zu", now->skipped, options->skip);
    else if (options->slower_than)
        fprintf(stderr, "Recording: %.0f s, %" PRIu64 " steps seen, %zu slow ones kept",
                (double)now->elapsed / SECOND, now->tally.seen, now->tally.slow);
    else if (options->steps)
        fprintf(stderr, "Recording: %zu of %zu steps", now->steps, options->steps);
    else if (!options->duration || options->rotation)
        fprintf(stderr, "Recording: %.1f s", (double)now->elapsed / SECOND);
    else
        fprintf(stderr, "Recording: %.1f of %g s", (double)now->elapsed / SECOND,
                (double)options->duration / SECOND);
    if (now->events && !options->slower_than)
        fprintf(stderr, ", %" PRIu64 " events", now->events);
    if (now->dropped)
        fprintf(stderr, ", %" PRIu64 " dropped", now->dropped);
    if (waits_for_steps(options) && now->since_last_step > LONG_WAIT)
        fprintf(stderr, "; no step for %" PRId64 " s", now->since_last_step / SECOND);
    fputs(" (Ctrl-C saves)", stderr);
}

void progress_show(const struct capture_options *options, const struct capture_progress *progress)
{
    static int64_t next_log;
    static bool was_recording, was_waiting, told_of_pause, told_of_hang;
    if (isatty(STDERR_FILENO)) {
        begin_line();
        print_line(options, progress);
    } else if (clock_now() >= next_log || progress->recording != was_recording ||
               progress->awaits_range != was_waiting) {
        print_line(options, progress);
        fputc('\n', stderr);
        next_log = clock_now() + LOG_INTERVAL;
        was_recording = progress->recording;
        was_waiting = progress->awaits_range;
    }
    if (progress->will_pause && !told_of_pause) {
        progress_clear();
        fputs("The job's torch.profiler is recording. The job will stand still while it stops, for "
              "seconds if the capture is long.\n",
              stderr);
        told_of_pause = true;
    }
    // A launched job has no timeout, and may well take this long to start.
    if (waits_for_steps(options) && options->step_timeout > SUSPICIOUS_WAIT &&
        progress->since_last_step > SUSPICIOUS_WAIT && !told_of_hang) {
        progress_clear();
        fputs(
            "If the job hangs, 'gputap diagnose' says where. If it has no optimizer, --step-entry "
            "names its step.\n",
            stderr);
        told_of_hang = true;
    }
}

void progress_say_delay(const struct capture_options *options)
{
    fprintf(stderr, "Waiting %g s before recording\n", (double)options->delay / SECOND);
}

void progress_show_import(struct import_progress *progress)
{
    static uint64_t shown;
    uint64_t percent = progress->total < LARGE_IMPORT ? 0 : 100 * progress->done / progress->total;
    if (percent == shown)
        return;
    shown = percent;
    if (!isatty(STDERR_FILENO))
        return;
    if (!percent || percent >= 100)
        return progress_clear();
    begin_line();
    fprintf(stderr, "Reading: %" PRIu64 "%% of %.0f MB", percent, progress->total / MEGABYTE);
}
