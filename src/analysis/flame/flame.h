// The rows of a flame graph: CPU or GPU time by Python stack, down to operators and kernels.
// docs/internals/api.md defines them.
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/flame/stacks.h"
#include "analysis/samples/coverage.h"

/** So many frames get rows, the largest first; each may have one more for the rest within it. */
#define FLAME_FRAMES 4000

/**
 * Depth first, from one root. Alone, a side's times are sums, over all of the trace unless it names
 * steps. With a `baseline`, which may be NULL, both are means over steps and ranks as in a diff.
 */
struct error *flame_table(enum measure measure, struct diff_side side,
                          const struct diff_side *baseline, struct table **out);

/** What one side of a store's flame graph rests on. */
struct flame_basis {
    struct covered_time time;
    uint64_t samples;
};

/**
 * What flame_table does for a store, whose sides are ranges of time, with a `basis` for each side,
 * the shown one first. The baseline is scaled to the time that the shown side's samples stand for.
 */
struct error *flame_of_history(enum measure measure, struct diff_side side,
                               const struct diff_side *baseline, struct flame_basis *basis,
                               struct table **out);

/** Likewise for one or two sides whose stacks have been gathered. Only the trace's symbols count.
 */
struct error *flame_of_stacks(enum measure measure, const struct trace *symbols,
                              const struct stacks *sides, const struct flame_basis *basis,
                              size_t count, struct table **out);
