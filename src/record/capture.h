// One capture of one or more processes into a trace.
#pragma once

#include "host/sampling_options.h"
#include "record/step_sieve.h"

struct capture_progress {
    bool recording;  // false while steps are being skipped
    bool will_pause; // the job, as its torch.profiler stops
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
    int64_t duration;         // unless steps is set; 0 for as long as the job runs
    size_t rotation;          // if set, a file for each duration, of which so many are kept
    size_t ranges;            // with a trigger, how many are recorded; 0 for all
    int64_t longest_duration; // up to which it goes on while a process has too little; may be 0
    bool (*has_too_little)(const struct recording *recording);
    size_t steps, skip;
    int64_t step_timeout;
    // If set, only `slow_steps` longer steps and a normal one are kept, and `steps` is 0. The
    // duration and the timeout may then be 0, for none.
    int64_t slower_than;
    size_t slow_steps;
    const char *step_entry; // may be NULL
    const char *gpu_fields; // likewise
    const _Atomic bool *interrupted;
    /** Called when recording begins, and ten times a second. May be NULL. */
    void (*show_progress)(const struct capture_options *options,
                          const struct capture_progress *progress);
};

struct capture_result {
    bool saved;
    struct trace_window window;
    struct step_tally tally; // with slower_than
    char note[1024];         // why it ended early; may be empty
};

struct capture_output {
    int fd;
    const char *path;
    const char *destination; // if not NULL, the file replaces this one once there is a recording
};

/**
 * Records into the output, and closes it. The trace may have been saved although an
 * error is returned, as when the steps never came.
 */
struct error *capture_run(recording_list *recordings, const struct capture_options *options,
                          struct capture_output *output, struct capture_result *result);

/** Records for a duration into a trace that stays open. It does not time unrecorded steps. */
struct error *capture_into(recording_list *recordings, const struct capture_options *options,
                           struct trace_writer *writer, uint32_t host,
                           struct capture_result *result);
