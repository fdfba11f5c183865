// All that one pass over a process's events finds. It is made when first asked for and kept with
// the trace, so that analyses share it. Its size follows the GPU's work, not the host's events.
#pragma once

#include "analysis/calls/calls.h"
#include "analysis/gpu/busy_time.h"
#include "analysis/steps/list.h"

#define NO_STEP UINT32_MAX

/** A kernel, copy or set. */
struct gpu_work {
    int64_t start, end;
    struct launch launch; // zeroed unless has_launch
    uint32_t symbol, track, args;
    uint32_t step;  // the index of the step that launched it, or NO_STEP
    uint32_t bytes; // of a copy, up to UINT32_MAX; 0 if unknown
    uint8_t kind;   // enum event_kind
    uint8_t class;  // enum work_class
    bool has_launch;
};

/** When it was launched or, failing that, began. */
static inline int64_t work_origin(const struct gpu_work *work)
{
    return work->has_launch ? work->launch.start : work->start;
}

/** A span with a role. One inside another of the same role on its thread is left out. */
struct episode {
    int64_t start, end;
    uint32_t symbol, track;
    uint32_t op; // the innermost operator or range, which may be the episode itself
    struct origin origin;
    enum role role;
};

struct activity {
    struct calls calls; // of all kinds
    struct step_list steps;
    VECTOR(struct gpu_work) work;    // by start
    VECTOR(struct episode) episodes; // by start
    uint64_t api_calls;
    struct shaped *shaped; // made by shaped_of
};

/** The trace owns *out. */
struct error *activity_of(const struct trace *trace, uint32_t process, const struct activity **out);

/** Visits each process that has events of `kinds`, up to the first error. */
struct error *activities_visit(const struct trace *trace, uint64_t kinds,
                               struct error *(*visit)(void *context, uint32_t process,
                                                      const struct activity *activity),
                               void *context);

/** By how much the work seems to precede its launch, as the GPU's clock is off. Mostly 0. */
static inline int64_t work_skew(const struct gpu_work *work)
{
    return work->has_launch ? MAX(work->launch.start - work->start, 0) : 0;
}
