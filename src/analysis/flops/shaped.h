// A process's operators, gathered by their inputs, with the arithmetic that each did itself.
#pragma once

#include "analysis/activity.h"
#include "analysis/flops/formulas.h"

/** The calls that did their own arithmetic, rather than leave it to an operator within. */
struct effort {
    uint64_t calls;
    __int128 flops; // a large job does 2^63 in seconds
    int64_t bytes;
    // Of those among them whose time is known.
    int64_t time;
    double timed_flops, timed_bytes;
    double ideal_time; // at the device's peak rate of arithmetic; NaN if that is unknown
    double ideal_transfer;
};

struct shape_group {
    uint32_t symbol, args; // the arguments are those of one call
    struct workload workload;
    uint64_t count;
    int64_t total, self, gpu;
    size_t open; // its calls that are running, while the thread is read
    struct effort effort;
};

struct step_effort {
    int64_t flops;
    double ideal_time;
    int64_t matrix_time, counted_time; // of matrix kernels, and of those with counted FLOPs
};

struct shaped {
    VECTOR(struct shape_group) groups;
    uint32_t *group_by_work;   // for activity->work: the group that counts it, plus one; or 0
    struct step_effort *steps; // for activity->steps
    int devices;               // that ran counted work; at least 1
    bool has_flops;
};

/** The trace owns *out, which is NULL if the process has no shapes. */
struct error *shaped_of(const struct trace *trace, uint32_t process, const struct shaped **out);

/** Accepts NULL. */
void shaped_free(struct shaped *shaped);

void effort_add(struct effort *sum, const struct effort *part);

/** Equal for calls that belong in one row. It is put in `scratch`, whose size it sets. */
void shape_identity(const struct trace *trace, const struct shape_group *group,
                    struct buffer *scratch);
