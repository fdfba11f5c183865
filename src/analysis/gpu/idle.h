// When a GPU had nothing to run, between its first work and its last, and why.
#pragma once

#include "analysis/activity.h"

enum idle_cause {
    // The next work had not been launched, and the host was in an episode of that role.
    IDLE_INPUT = ROLE_INPUT,
    IDLE_CHECKPOINT = ROLE_CHECKPOINT,
    IDLE_COMPILE = ROLE_COMPILE,
    IDLE_GC = ROLE_GC,
    IDLE_ALLOCATION = ROLE_ALLOCATION,
    IDLE_COLLECTIVE = ROLE_COLLECTIVE,
    IDLE_SYNC = ROLE_SYNC, // the host had waited for the GPU to drain, and not yet launched more
    IDLE_HOST,             // it had not been launched, for no reason above: launch-bound
    IDLE_LATENCY,          // it had been launched, and began within 30 us
    IDLE_DEPENDENCY,       // it had been launched, and began later: it waited for an event
    IDLE_UNKNOWN,          // its launch is not in the trace
    IDLE_CAUSE_END,
};

/** A gap comes in several parts, in order, if it has several causes. */
struct idle_gap {
    int64_t start, end; // of this part
    int64_t gap_start;  // of the whole gap, which ends at next->start
    int32_t device;
    enum idle_cause cause;
    const struct gpu_work *next;
    const struct episode *episode; // for the causes that are roles, else NULL
};

/** Calls `visit` for every part of every gap of the process's GPUs. They add up to `idle_us`. */
struct error *idle_gaps_visit(const struct trace *trace, uint32_t process,
                              void (*visit)(void *context, const struct idle_gap *gap),
                              void *context);

/** One word, for tables. */
const char *idle_cause_name(enum idle_cause cause);
