#include <inttypes.h>

#include "analysis/phrases.h"
#include "base/bytes.h"
#include "record/capture_state.h"

#define MOST_STEPS_FOR_NORMAL 20 // waited for after the last slow one

static bool has_enough(const struct capture *capture, struct step_tally tally, uint64_t *full_at)
{
    if (tally.slow < capture->options->slow_steps)
        return false;
    *full_at = *full_at ?: tally.seen;
    return tally.normal_number != UNKNOWN || tally.seen >= *full_at + MOST_STEPS_FOR_NORMAL;
}

struct error *capture_record_slow_steps(struct capture *capture)
{
    const struct capture_options *options = capture->options;
    capture_start_recording(capture);
    int64_t start = capture_origin(capture);
    capture->step_request.origin = start;
    for (uint64_t full_at = 0; !capture_must_end(capture);) {
        EACH_RECORDING (recording, capture)
            if (options->duration)
                recording_set_deadline(recording, start + options->duration);
        struct capture_progress progress = capture_poll_and_show(capture);
        if (progress.tally.is_full)
            capture_note_ending(capture, "the steps that were kept have as many events as may be");
        if (progress.tally.is_full || has_enough(capture, progress.tally, &full_at) ||
            (options->duration && clock_now() >= start + options->duration))
            break;
        if (options->step_timeout && progress.since_last_step > options->step_timeout)
            return error_new(ERROR_NOT_FOUND, "timed out after %g s without a step: %s",
                             (double)options->step_timeout / SECOND, capture_why_no_steps(capture));
    }
    return NULL;
}

void capture_write_slow_steps(struct capture *capture)
{
    SCOPED(error) struct error *error = step_sieve_finish(capture->sieve, &capture->plans);
    if (error)
        capture_note_ending(capture, "%s", error->message);
    struct step_tally tally = capture->result->tally = step_sieve_tally(capture->sieve);
    if (!tally.seen) {
        capture_note_ending(capture, "%s", capture_why_no_steps(capture));
        return;
    }
    SCOPED(buffer) struct buffer note = {0};
    buffer_printf(&note, "of %" PRIu64 " steps only %zu slower than %s", tally.seen, tally.slow,
                  TIME(capture->options->slower_than));
    if (tally.normal_number != UNKNOWN)
        buffer_printf(&note, " and a normal one (step %" PRId64 ")", tally.normal_number);
    buffer_text(&note, " were kept");
    if (tally.incomplete)
        buffer_printf(
            &note,
            "; the start of %zu had left the rolling buffer; raise --slower-than, or record "
            "fewer sources, such as -t gpu,torch",
            tally.incomplete);
    if (*capture->result->note)
        buffer_printf(&note, "; %s", capture->result->note);
    snprintf(capture->result->note, sizeof(capture->result->note), "%s", buffer_string(&note));
}
