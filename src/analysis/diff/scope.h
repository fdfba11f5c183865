// The processes and the stretches of time that one side of a diff covers.
#pragma once

#include "analysis/diff/diff.h"

struct stretch {
    int64_t start, end;
    int64_t before; // the length of the stretches before it
};

/** A process that takes steps, with its helpers. Without steps, all processes of a rank. */
struct lane {
    int32_t rank;
    uint32_t leader; // a process
    VECTOR(struct stretch) stretches;
};

struct scope {
    const struct trace *trace;
    VECTOR(struct lane) lanes; // by rank
    bool by_steps;
};

/** Fills a zeroed scope. It has no lanes if all whole steps were asked for and there are none. */
struct error *scope_of_steps(struct diff_side side, struct scope *scope);

/** Fills a scope that has no lanes. */
struct error *scope_of_window(struct diff_side side, struct scope *scope);

/** Fills two zeroed scopes. Steps are compared with steps, or else windows with windows. */
struct error *scopes_to_compare(struct diff_side baseline, struct diff_side comparison,
                                struct scope *before, struct scope *after);

/** What a lane's sums are divided by, so that those of all lanes add up to a mean. */
static inline double scope_periods(const struct scope *scope, const struct lane *lane)
{
    return (double)lane->stretches.count * (double)scope->lanes.count;
}

/** NULL if the process is outside the scope. */
const struct lane *scope_lane_of(const struct scope *scope, uint32_t process);

struct diff_totals scope_totals(const struct scope *scope);

/** How much of the interval the lane covers. */
int64_t lane_overlap(const struct lane *lane, int64_t start, int64_t end);

static inline bool lane_contains(const struct lane *lane, int64_t time)
{
    return lane_overlap(lane, time, time + 1) > 0;
}

void scoped_scope(struct scope *scope);
