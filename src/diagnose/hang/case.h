// The judgement of one job that is not seen to move.
#pragma once

#include "diagnose/hang/graph.h"

/** docs/reference/diagnose.md defines these. */
enum cause {
    CAUSE_NONE,
    CAUSE_DEAD,
    CAUSE_STOPPED,
    CAUSE_EXCEPTION,
    CAUSE_MISMATCH,
    CAUSE_GPU,
    CAUSE_KERNEL,
    CAUSE_LOADER,
    CAUSE_LOCK,
    CAUSE_IO,
    CAUSE_SLEEP,
    CAUSE_SPIN,
    CAUSE_CHILD,
    CAUSE_EXITING,
    CAUSE_ABSENT, // it never came to a collective, and nothing says why
    CAUSE_COUNT,
};

struct suspect {
    struct actor *actor;
    enum cause cause;
};

struct hang_case {
    struct diagnosis *diagnosis;
    const struct scene *scene;
    const struct job *job;
    struct graph graph;
    VECTOR(struct suspect) culprits;
    int64_t stall; // for how long nothing is known to have moved; UNKNOWN for dumps
    bool failed;   // memory ran out
};

/** Sets the standing of each worker, and lists the culprits. */
void blame_find(struct hang_case *hang);

/** Whether the waiters differ in what they called. */
bool wait_is_mismatched(const struct hang_case *hang, const struct wait *wait);

/** Each adds rulings and culprits. */
void rule_on_culprits(struct hang_case *hang);
void rule_on_absences(struct hang_case *hang);

/** For a job that stands still with no culprit. */
void rule_without_culprit(struct hang_case *hang);

/** For a job whose ranks wait for one that works or is idle, or in which none waits. */
void rule_out_hang(struct hang_case *hang);
