// Findings for people.
#include "analysis/cells.h"
#include "analysis/rules/findings.h"
#include "base/print.h"
#include "base/render.h"

#define INDENT 4
#define LEADING 3

static void describe_loss(const struct table *findings, size_t row, struct buffer *line)
{
    buffer_printf(line, "%2zu. %s: %s", row + 1, table_text(findings, row, "severity"),
                  table_text(findings, row, "title"));
    struct cell lost = table_cell(findings, row, "lost_us");
    if (lost.type != CELL_NULL) {
        buffer_text(line, ". Loses ");
        print_duration(line, lost.integer);
        buffer_printf(line, "%s (%.0f%%)",
                      table_cell(findings, row, "steps").integer ? " a step" : "",
                      100 * table_cell(findings, row, "share").real);
    }
    const char *ranks = table_text(findings, row, "ranks");
    if (*ranks)
        buffer_printf(line, " on rank%s %s", strpbrk(ranks, ",-") ? "s" : "", ranks);
    buffer_printf(line, " [%s]", table_text(findings, row, "rule"));
}

static void render_finding(const struct table *findings, size_t row, size_t detail_count,
                           size_t width, struct buffer *out)
{
    static const char *const details[][2] = {
        {"location", "At "}, {"evidence", ""}, {"advice", "Try: "}};
    struct text_layout layout = {.width = width, .indent = INDENT};
    SCOPED(buffer) struct buffer line = {0};
    describe_loss(findings, row, &line);
    render_paragraph(buffer_string(&line), layout, out);
    for (size_t i = 0; i < MIN(detail_count, COUNT_OF(details)); i++) {
        const char *text = table_text(findings, row, details[i][0]);
        line.size = 0;
        buffer_printf(&line, "%*s%s%s", INDENT, "", details[i][1], text);
        if (*text)
            render_paragraph(buffer_string(&line), layout, out);
    }
    out->failed |= line.failed;
}

void findings_render(const struct table *findings, size_t width, struct buffer *out)
{
    for (size_t row = 0; row < findings->rows.count; row++) {
        buffer_text(out, row ? "\n" : "");
        render_finding(findings, row, SIZE_MAX, width, out);
    }
}

static bool is_information(const struct table *findings, size_t row)
{
    return strcmp(table_text(findings, row, "severity"), "info") == 0;
}

void findings_render_lead(const struct table *findings, size_t width, struct buffer *out)
{
    size_t rows[LEADING], count = 0;
    for (size_t row = 0; row < findings->rows.count && count < LEADING; row++)
        if (!is_information(findings, row))
            rows[count++] = row;
    if (!count && findings->rows.count)
        buffer_text(out, "\nFindings: no warnings; 'gputap analyze' lists the lesser ones\n");
    if (!count)
        return;
    buffer_printf(out, "\nFindings (%zu of %zu; 'gputap analyze' has all in full)\n", count,
                  findings->rows.count);
    for (size_t i = 0; i < count; i++)
        render_finding(findings, rows[i], i ? 1 : SIZE_MAX, width, out);
}
