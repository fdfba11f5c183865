#include "analysis/diff/screen.h"

#include "analysis/places.h"
#include "base/print.h"
#include "base/render.h"
#include "base/words.h"

#define WIDTH_WITHOUT_TERMINAL 160

static const struct section {
    const char *title;
    const char *kinds; // parted by spaces
} sections[] = {
    {"Kernels and copies", "kernel copy set"},
    {"Operators and API calls", "operator range runtime driver"},
    {"Python", "function builtin module gc"},
};

void diff_print_change(struct buffer *out, const char *label, int64_t before, int64_t after)
{
    buffer_printf(out, "%-12s", label);
    print_duration(out, before);
    buffer_text(out, " -> ");
    print_duration(out, after);
    buffer_text(out, after < before ? "  (-" : "  (+");
    print_duration(out, llabs(after - before));
    if (before)
        buffer_printf(out, ", %+.1f%%", 100.0 * (after - before) / before);
    buffer_text(out, ")\n");
}

struct cell diff_row_name(const struct table *rows, size_t row)
{
    struct cell name = table_cell(rows, row, "short_name");
    return name.type == CELL_NULL ? table_cell(rows, row, "name") : name;
}

static void print_side(struct buffer *out, const char *title, const char *label,
                       struct diff_totals totals)
{
    buffer_printf(out, "%-12s", title);
    print_visible(out, label);
    if (totals.steps > 1)
        buffer_printf(out, ", mean of %zu steps", totals.steps);
    if (totals.ranks > 1)
        buffer_printf(out, "%s %zu ranks", totals.steps > 1 ? " and" : ", mean of", totals.ranks);
    buffer_text(out, "\n");
}

static void print_cause(struct diff_screen screen, struct buffer *out)
{
    const struct diff_cause *cause = &screen.diff->cause;
    if (!cause->found) {
        buffer_text(out, "Root cause  none: no one thing grew enough to matter\n");
        return;
    }
    const struct symbol *symbols = screen.trace->symbols.items;
    SCOPED(buffer) struct buffer scratch = {0};
    buffer_printf(out, "Root cause  %s ", table_cell(screen.diff->rows, 0, "kind").text);
    print_visible(out, diff_row_name(screen.diff->rows, 0).text);
    buffer_text(out, "\n            +");
    print_duration(out, cause->growth);
    if (cause->builtin) {
        buffer_text(out, " in ");
        print_visible(out, symbols[cause->builtin].name);
    }
    if (cause->rank != UNKNOWN)
        buffer_printf(out, " on rank %d", cause->rank);
    if (cause->baseline_count != cause->comparison_count)
        buffer_printf(out, ", calls %.6g -> %.6g", cause->baseline_count, cause->comparison_count);
    if (cause->place) {
        buffer_text(out, "\n            at ");
        print_visible(out, place_in_full(&symbols[cause->place], &scratch));
    }
    if (cause->waits)
        buffer_text(out, "\n            It waits, and no recorded work grew as much; look at "
                         "what it waits for");
    buffer_text(out, "\n");
}

static struct error *print_section(struct diff_screen screen, const struct section *section,
                                   struct buffer *out)
{
    const struct column columns[] = {
        {NULL, section->title}, {NULL, "Baseline"}, {NULL, "Comparison"}, {NULL, "Change"},
        {NULL, "Blamed"},       {NULL, "Share"},    {NULL, "Change"},     {NULL, "Count"},
        {NULL, "Change"},       {NULL, "Note"},
    };
    const struct table *rows = screen.diff->rows;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (size_t row = 0, shown = 0; row < rows->rows.count && shown < screen.max_rows; row++) {
        const char *kind = table_cell(rows, row, "kind").text;
        struct cell delta = table_cell(rows, row, "delta_us");
        struct cell blamed = table_cell(rows, row, "blamed_us");
        struct cell more = table_cell(rows, row, "delta_count");
        if (!is_listed(kind, strlen(kind), section->kinds) ||
            !(delta.integer || blamed.integer || more.integer))
            continue;
        shown++;
        TABLE_ADD(table, diff_row_name(rows, row), table_cell(rows, row, "baseline_us"),
                  table_cell(rows, row, "comparison_us"), delta, blamed,
                  table_cell(rows, row, "comparison_share"), table_cell(rows, row, "delta_share"),
                  table_cell(rows, row, "comparison_count"), more,
                  cell_text(table_cell(rows, row, "waits").integer ? "waits" : NULL));
    }
    if (!table || table->failed)
        return error_no_memory();
    buffer_text(out, table->rows.count ? "\n" : "");
    size_t width = screen.width ? screen.width : WIDTH_WITHOUT_TERMINAL;
    render_text(table, (struct text_layout){.width = width}, out);
    return NULL;
}

struct error *diff_screen_render(struct diff_screen screen, struct buffer *out)
{
    const struct diff *diff = screen.diff;
    print_cause(screen, out);
    buffer_text(out, "\n");
    print_side(out, "Baseline", screen.baseline_label, diff->baseline);
    print_side(out, "Comparison", screen.comparison_label, diff->comparison);
    diff_print_change(out, diff->baseline.steps ? "Step" : "Window", diff->baseline.duration,
                      diff->comparison.duration);
    if (diff->baseline.gpu || diff->comparison.gpu)
        diff_print_change(out, "GPU work", diff->baseline.gpu, diff->comparison.gpu);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < COUNT_OF(sections); i++)
        error = print_section(screen, &sections[i], out);
    return error;
}
