// One capture of one or more processes into a trace.
#pragma once

#include "host/sampling_options.h"
#include "record/files/outputs.h"
#include "record/steps/step_sieve.h"

struct arrivals;

struct capture_progress {
    bool recording;    // false while steps are being skipped
    bool awaits_range; // the first
    bool will_pause;   // the job, as its torch.profiler stops
    int64_t elapsed;
    int64_t since_last_step;
    uint64_t events, dropped;
    size_t steps, skipped;   // of the process that is furthest behind
    struct step_tally tally; // with slower_than
};

struct capture_options {
    uint32_t sources;
    enum wire_engine_request engine;
    struct wire_settings settings;
    struct sampling_options sampling;
    int64_t delay;
    int64_t start_at;         // by clock_now: all is made ready first. 0 for at once
    int64_t duration;         // unless steps is set; 0 for as long as the job runs
    size_t rotation;          // if set, a file for each duration, of which so many are kept
    size_t ranges;            // with a trigger, how many are recorded; 0 for all
    int64_t longest_duration; // up to which it goes on while a process has too little; may be 0
    bool (*has_too_little)(const struct recording *recording);
    size_t steps, skip;
    int64_t step_timeout; // 0 for none
    // If set, only `slow_steps` longer steps and a normal one are kept, and `steps` is 0.
    int64_t slower_than;
    size_t slow_steps;
    const char *step_entry; // may be NULL
    const char *gpu_fields; // likewise
    const _Atomic bool *interrupted;
    /** Called when recording begins, and ten times a second. May be NULL. */
    void (*show_progress)(const struct capture_options *options,
                          const struct capture_progress *progress);
    void *context; // for that function
};

struct capture_result {
    bool saved;
    bool job_ended;    // while it was recorded
    bool window_ended; // all that was asked for is recorded, and the job runs on
    struct trace_window window;
    struct step_tally tally; // with slower_than
    char note[1024];         // why it ended early; may be empty
};

/** Whether it is saved in several files. */
bool capture_has_series(const struct capture_options *options);

/** For before the capture. False if it was interrupted or the job ended; that flag may be NULL. */
bool capture_wait_out_delay(const struct capture_options *options, const _Atomic bool *job_ended);

/**
 * Records either `recordings` or `arrivals`; the other is NULL. The trace may have been saved
 * although an error is returned, as when the steps never came.
 */
struct error *capture_run(recording_list *recordings, struct arrivals *arrivals,
                          const struct capture_options *options, struct outputs *outputs,
                          struct capture_result *result);

/** Records for a duration into a trace that stays open. It does not time unrecorded steps. */
struct error *capture_into(recording_list *recordings, const struct capture_options *options,
                           struct trace_writer *writer, uint32_t host,
                           struct capture_result *result);
