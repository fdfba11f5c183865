// What changed between two periods of a store, by sampled function. See docs/reference/history.md.
#pragma once

#include "analysis/diff/diff.h"
#include "base/bytes.h"

struct period_totals {
    const struct trace *trace;
    uint64_t steps;
    int64_t step;     // the mean
    int64_t cpu, gpu; // in a step if both sides have steps, else in a second; UNKNOWN if unobserved
};

struct period_diff {
    struct period_totals sides[2]; // the baseline first
    bool by_steps;
    bool is_of_straggler; // all is of the one rank that has the root cause
    struct table *rows;   // with the fields of any diff, the root cause first
};

/** Fills a zeroed diff. */
struct error *period_diff_compare(struct diff_side baseline, struct diff_side comparison,
                                  struct period_diff *diff);

/** For people. `width` is 0 without a terminal. */
void period_diff_render(const struct period_diff *diff, size_t width, size_t max_rows,
                        struct buffer *out);

static inline void scoped_period_diff(struct period_diff *diff)
{
    table_free(diff->rows);
}
