#include "analysis/summary/remarks.h"

#include <inttypes.h>

#include "base/print.h"
#include "trace/times.h"

#define MOST_PARTS 16
#define LEAST_SHARE 0.01

static int64_t sum_of(const struct table *table, const char *column)
{
    int64_t sum = 0;
    for (size_t row = 0; row < table->rows.count; row++)
        sum = time_add(sum, table_cell(table, row, column).integer);
    return sum;
}

struct part {
    const char *name;
    double time;
};

static int largest_first(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return a->time != b->time ? COMPARE(b->time, a->time) : strcmp(a->name, b->name);
}

/** The shares of total_us by the text in `column`, which has few values. */
static void list_shares(const char *title, const struct table *table, const char *column,
                        struct buffer *out)
{
    struct part parts[MOST_PARTS];
    size_t count = 0;
    double whole = 0;
    for (size_t row = 0; row < table->rows.count; row++) {
        const char *name = table_cell(table, row, column).text;
        size_t i = 0;
        while (i < count && strcmp(parts[i].name, name) != 0)
            i++;
        if (i == MOST_PARTS)
            continue;
        if (i == count)
            parts[count++] = (struct part){name, 0};
        parts[i].time += table_cell(table, row, "total_us").integer;
        whole += table_cell(table, row, "total_us").integer;
    }
    qsort(parts, count, sizeof(*parts), largest_first);
    for (size_t i = 0; i < count && parts[i].time > LEAST_SHARE * whole; i++)
        buffer_printf(out, "%s%s %.0f%%", i ? ", " : title, parts[i].name,
                      100 * parts[i].time / whole);
}

void remark_on_cpu(const struct table *summary, struct buffer *out)
{
    list_shares("  CPU time: ", table_cell(summary, 0, "cpu").table, "layer", out);
}

void remark_on_idle(const struct table *summary, struct buffer *out)
{
    list_shares("  Idle by cause: ", table_cell(summary, 0, "idle").table, "cause", out);
}

void remark_on_slowdown(const struct table *summary, struct buffer *out)
{
    const struct table *processes = table_cell(summary, 0, "processes").table;
    size_t worst = processes->rows.count;
    double most = 0;
    for (size_t row = 0; row < processes->rows.count; row++) {
        struct cell slowdown = table_cell(processes, row, "capture_slowdown");
        if (slowdown.type != CELL_NULL && (worst > row || slowdown.real > most)) {
            worst = row;
            most = slowdown.real;
        }
    }
    if (worst == processes->rows.count)
        return;
    buffer_text(out, "  Cost of recording: a step took ");
    print_duration(out, table_cell(processes, worst, "median_step_us").integer);
    buffer_text(out, ", against ");
    print_duration(out, table_cell(processes, worst, "unrecorded_step_us").integer);
    if (most < 0)
        buffer_text(out, " unrecorded (lost in the noise)");
    else
        buffer_printf(out, " unrecorded (%+.0f%%)", 100 * most);
}

void remark_on_engine(const struct table *summary, struct buffer *out)
{
    const struct table *processes = table_cell(summary, 0, "processes").table;
    const char *reason = NULL;
    int64_t longest = 0;
    for (size_t row = 0; row < processes->rows.count; row++) {
        struct cell cell = table_cell(processes, row, "engine_reason");
        reason = cell.type == CELL_NULL ? reason : cell.text;
        longest = MAX(longest, table_cell(processes, row, "engine_stop_us").integer);
    }
    if (!reason)
        return;
    buffer_printf(out, "  Engine: torch.profiler (%s), which costs the job more", reason);
    if (longest) {
        buffer_text(out, "; its stop took ");
        print_duration(out, longest);
    }
}

void remark_on_steps(const struct table *summary, struct buffer *out)
{
    const struct table *processes = table_cell(summary, 0, "processes").table;
    int64_t outliers = sum_of(processes, "outlier_steps");
    if (outliers)
        buffer_printf(out, "  Outliers: %" PRId64 " of %" PRId64 " steps; see 'stats -r steps'",
                      outliers, sum_of(processes, "steps"));
}

void remark_on_tensor_cores(const struct table *summary, struct buffer *out)
{
    const struct table *devices = table_cell(summary, 0, "devices").table;
    int64_t whole = sum_of(devices, "kernel_us");
    if (whole)
        buffer_printf(out, "  On Tensor Cores: %.0f%% of kernel time",
                      100.0 * sum_of(devices, "tensor_core_us") / whole);
}

void remark_on_skew(const struct table *summary, struct buffer *out)
{
    const struct table *devices = table_cell(summary, 0, "devices").table;
    int64_t most = 0;
    for (size_t row = 0; row < devices->rows.count; row++)
        most = MAX(most, table_cell(devices, row, "clock_skew_us").integer);
    if (!most)
        return;
    buffer_text(out, "  Clock skew: GPU work is stamped up to ");
    print_duration(out, most);
    buffer_text(out, " before its launch (");
    print_grouped(out, sum_of(devices, "skewed"));
    buffer_text(out, " in all), and stays linked");
}

void remark_on_ranks(const struct table *summary, struct buffer *out)
{
    const struct table *ranks = table_cell(summary, 0, "across_ranks").table;
    const char *lead = "  Across ranks: ";
    for (size_t row = 0; row < ranks->rows.count; row++) {
        const char *figure = table_cell(ranks, row, "figure").text;
        int64_t least = table_cell(ranks, row, "min_us").integer;
        int64_t most = table_cell(ranks, row, "max_us").integer;
        if (most - least <= LEAST_SHARE * most || strcmp(figure, "memory") == 0 ||
            strcmp(figure, "communication") == 0)
            continue;
        buffer_printf(out, "%s%s ", lead, figure);
        lead = "; ";
        print_duration(out, least);
        buffer_text(out, " to ");
        print_duration(out, most);
        struct cell rank = table_cell(ranks, row, "max_rank");
        if (rank.type != CELL_NULL)
            buffer_printf(out, " (rank %" PRId64 ")", rank.integer);
    }
}
