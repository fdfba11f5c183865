// A diff as text for people: the totals, the root cause, and the largest changes of each kind.
#pragma once

#include "analysis/diff/diff.h"
#include "base/bytes.h"

struct diff_screen {
    const struct diff *diff;
    const struct trace *trace; // of the comparison
    const char *baseline_label, *comparison_label;
    size_t width;    // 0 for no limit
    size_t max_rows; // of each kind
};

struct error *diff_screen_render(struct diff_screen screen, struct buffer *out);

/** One line: "Step  10 ms -> 12 ms  (+2 ms, +20.0%)". */
void diff_print_change(struct buffer *out, const char *label, int64_t before, int64_t after);

/** The short name, if the row has one. */
struct cell diff_row_name(const struct table *rows, size_t row);
