#include "analysis/diff/ledger.h"
#include "analysis/diff/screen.h"
#include "analysis/samples/period_diff.h"
#include "analysis/samples/tables.h"
#include "base/print.h"
#include "base/render.h"
#include "base/words.h"
#include "trace/wall_time.h"

#define WIDTH_WITHOUT_TERMINAL 120

static const struct section {
    const char *title, *kinds;
    const char *order; // the column whose size ranks the rows
} sections[] = {
    {"Kernels (estimates)", "kernel copy set", "delta_us"},
    {"Python", "function", "blamed_us"},
    {"Native code", "native_frame kernel_frame", "delta_self_us"},
};

static void print_cause(const struct period_diff *diff, struct buffer *out)
{
    const struct table *rows = diff->rows;
    if (!rows->rows.count || !table_cell(rows, 0, "root_cause").integer) {
        buffer_text(out, "Root cause  none: no one thing grew enough to matter\n");
        return;
    }
    buffer_printf(out, "Root cause  %s ", table_cell(rows, 0, "kind").text);
    print_visible(out, diff_row_name(rows, 0).text);
    buffer_text(out, "\n            +");
    print_duration(out, table_cell(rows, 0, "blamed_us").integer);
    buffer_printf(out, " of %s a %s",
                  table_cell(rows, 0, "is_estimate").integer ? "estimated GPU time" : "CPU time",
                  table_cell(rows, 0, "per").text);
    if (diff->is_of_straggler)
        buffer_printf(out, " on rank %d", (int)table_cell(rows, 0, "rank").integer);
    if (table_cell(rows, 0, "location").type != CELL_NULL) {
        buffer_text(out, "\n            at ");
        print_visible(out, table_cell(rows, 0, "location").text);
    }
    buffer_text(out, "\n");
}

static void print_unexplained(const struct period_diff *diff, struct buffer *out)
{
    const struct period_totals *before = &diff->sides[BASELINE], *after = &diff->sides[COMPARISON];
    int64_t slowdown = after->step - before->step;
    if (diff->by_steps && slowdown > before->step / 10 && before->cpu != UNKNOWN &&
        MAX(after->cpu - before->cpu, after->gpu - before->gpu) < slowdown / 2)
        buffer_text(
            out,
            "            Most of the slowdown is waiting, as for a file, a lock or a free core,\n"
            "            which samples do not show; an incident's capture does\n");
}

static void print_side(const char *title, const struct period_totals *side, struct buffer *out)
{
    const struct trace *trace = side->trace;
    buffer_printf(out, "%-12s", title);
    print_wall_period(out, cell_instant(trace, trace->window.start).integer,
                      cell_instant(trace, trace->window.end).integer);
    buffer_text(out, ", ");
    print_grouped(out, side->steps);
    buffer_text(out, side->steps == 1 ? " step\n" : " steps\n");
}

static void print_section(const struct table *rows, const struct section *section,
                          struct text_layout layout, struct buffer *out)
{
    const struct column columns[] = {
        {NULL, section->title}, {NULL, "Baseline"}, {NULL, "Comparison"}, {NULL, "Change"},
        {NULL, "In itself"},    {NULL, "Blamed"},   {"size", NULL}};
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (size_t row = 0; row < rows->rows.count; row++) {
        const char *kind = table_cell(rows, row, "kind").text;
        int64_t size = llabs(table_cell(rows, row, section->order).integer);
        bool is_python = strcmp(kind, "function") == 0;
        if (size && is_listed(kind, strlen(kind), section->kinds))
            TABLE_ADD(table, diff_row_name(rows, row), table_cell(rows, row, "baseline_us"),
                      table_cell(rows, row, "comparison_us"), table_cell(rows, row, "delta_us"),
                      cell_if(!table_cell(rows, row, "is_estimate").integer,
                              table_cell(rows, row, "delta_self_us")),
                      cell_if(is_python, table_cell(rows, row, "blamed_us")), cell_count(size));
    }
    if ((out->failed |= !table || table->failed) || !table->rows.count)
        return;
    table_sort(table, "size", LARGEST_FIRST);
    buffer_text(out, "\n");
    render_text(table, layout, out);
}

void period_diff_render(const struct period_diff *diff, size_t width, size_t max_rows,
                        struct buffer *out)
{
    const struct period_totals *before = &diff->sides[BASELINE], *after = &diff->sides[COMPARISON];
    print_cause(diff, out);
    print_unexplained(diff, out);
    buffer_text(out, "\n");
    print_side("Baseline", before, out);
    print_side("Comparison", after, out);
    if (diff->by_steps)
        diff_print_change(out, "Step", before->step, after->step);
    if (before->cpu != UNKNOWN)
        diff_print_change(out, "CPU time", before->cpu, after->cpu);
    if (before->gpu != UNKNOWN)
        diff_print_change(out, "GPU work", before->gpu, after->gpu);
    buffer_printf(out, "Times are means for a %s%s%s.\n", diff->by_steps ? "step" : "second",
                  diff->is_of_straggler ? " of that rank" : "",
                  before->gpu == UNKNOWN ? "" : "; those of the GPU are estimates");
    if (before->cpu == UNKNOWN)
        buffer_text(out, "The CPU was not sampled on both sides.\n");
    struct text_layout layout = {.width = width ?: WIDTH_WITHOUT_TERMINAL, .max_rows = max_rows};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        print_section(diff->rows, &sections[i], layout, out);
}
