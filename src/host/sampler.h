// What a source outside the job implements. Each sampler has a thread of its own, on which all of
// its functions run, so they may block; what it reports is queued for the trace.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "host/sampling_options.h"
#include "trace/model.h"

struct sampler;

struct sampler_target {
    pid_t pid;
    uint32_t process; // in the trace
    bool has_ended;   // or has become another program
};

struct sampler_options {
    // Between calls of a sampler's functions, targets are added and marked as ended, and the array
    // may move. There may be none at the start, but there are before the first sample.
    const struct sampler_target *targets;
    size_t target_count;
    const char *gpu_fields; // DCGM's, beyond the default ones; may be NULL
    struct sampling_options sampling;
};

struct sampler_type {
    int64_t interval;
    /**
     * An error, with cause and remedy, makes the source unavailable. `options` lasts until `stop`,
     * which gets *state even after an error, unless it is NULL.
     */
    struct error *(*start)(struct sampler *sampler, const struct sampler_options *options,
                           void **state);
    /** The targets have changed. A new process waits briefly for this. May be NULL. */
    void (*retarget)(struct sampler *sampler, void *state);
    /** When recording begins, at each interval, and when it ends. */
    void (*sample)(struct sampler *sampler, void *state);
    void (*stop)(void *state);
    double most_load; // unless 0, the interval grows to keep `sample` within this share of a core
};

/** One quantity over time. */
struct series {
    size_t target;       // among the options' targets
    bool of_host;        // the whole host's, kept with that target
    bool of_device;      // of `device`, as the target numbers it
    int32_t device;      //
    const char *subject; // a port, thread or connection; may be NULL
    int64_t subject_id;  // a number for it, or 0
    const char *kind;    // what it is, such as a GPU's model; may be NULL
    const char *uuid;    // likewise
    const char *name;
    const char *unit; // bytes, bytes/s, /s, percent, cores, W, MHz, ...; may be NULL
    bool is_detail;   // one of very many: for tables and SQL, not for charts and the timeline
};

/** Copies the definition. Past a limit it gives 0, whose readings are counted as dropped. */
uint32_t sampler_series(struct sampler *sampler, const struct series *series);

/** A level, which holds until the next reading; NAN is unknown. Times are clock_now()'s. */
void sampler_level(struct sampler *sampler, uint32_t series, int64_t time, double value);

/**
 * An amount that accrued between two times, stored as a rate per second. A series that gets none
 * in a call of `sample` falls to 0; after the last call, it is unknown.
 */
void sampler_amount(struct sampler *sampler, uint32_t series, int64_t from, int64_t to,
                    double amount);

/** Any other event. The series gives its track, symbol and args. */
void sampler_event(struct sampler *sampler, uint32_t series, struct event event);

struct stack_sample;

/** This, sampler_status and sampler_dropped may be called from any thread until `stop` returns. */
void sampler_stack(struct sampler *sampler, size_t target, const struct stack_sample *sample);

/** Whether recording has been asked to begin, which `retarget` may come before. */
bool sampler_is_wanted(struct sampler *sampler);

#define ALL_TARGETS SIZE_MAX

/** Says why a target is unavailable or, if it is recorded, what is missing. The last word holds. */
PRINTF_LIKE(4)
void sampler_status(struct sampler *sampler, size_t target, enum source_status status,
                    const char *format, ...);

void sampler_dropped(struct sampler *sampler, size_t target, uint64_t count);
