// What changed between two parts of a trace, or two traces, and what is to blame for it.
// docs/reference/diff.md defines the figures.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

/** What one side of a comparison covers. Its figures are means over its steps and ranks. */
struct diff_side {
    const struct trace *trace;
    int32_t rank;         // UNKNOWN for all
    const int64_t *steps; // their numbers
    size_t step_count;    // 0 for all whole steps or, unless both sides have some, the whole window
};

/** The deepest thing that grew. Symbols are of the comparison's trace; times are per step. */
struct diff_cause {
    bool found;       // if not, nothing grew enough to matter
    bool waits;       // for something that the sides do not show, such as another rank
    uint8_t kind;     // enum event_kind
    uint32_t symbol;  // the kernel, copy, operator, range, API call or function
    uint32_t builtin; // the built-in in which a function grew, or 0
    uint32_t place;   // the line that leads to it, in the user's own code if possible; or 0
    int32_t rank;     // on which it grew most
    int64_t growth;   // that it is blamed for, on that rank
    int64_t baseline, comparison;
    double baseline_count, comparison_count;
    /** The user's function or range that is new or runs more often, and holds most of the growth.
     */
    struct {
        uint32_t symbol; // 0 if there is none
        int64_t growth;
        double baseline_count, comparison_count;
    } added;
};

struct diff_totals {
    int64_t duration; // of a step, or of the window
    int64_t gpu;      // summed kernels, copies and sets, without communication
    size_t steps, ranks;
};

struct diff {
    struct diff_totals baseline, comparison;
    struct diff_cause cause;
    struct table *rows; // the root cause first; the caller owns them
};

/** Fills a zeroed diff. ERROR_NOT_FOUND if a side has no such rank or step. */
struct error *diff_compare(struct diff_side baseline, struct diff_side comparison,
                           struct diff *diff);

/** The same, without the rows. */
struct error *diff_root_cause(struct diff_side baseline, struct diff_side comparison,
                              struct diff_cause *cause);

/** `SCOPED(diff) struct diff diff = {0};` */
static inline void scoped_diff(struct diff *diff)
{
    table_free(diff->rows);
}
