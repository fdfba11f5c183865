// Findings for people.
#include "analysis/rules/findings.h"
#include "base/print.h"
#include "base/render.h"

#define INDENT 5
#define LEADING 3

static const char *text_of(const struct table *table, size_t row, const char *column)
{
    struct cell cell = table_cell(table, row, column);
    return cell.type == CELL_TEXT ? cell.text : "";
}

static void describe_loss(const struct table *findings, size_t row, struct buffer *line)
{
    buffer_printf(line, "%2zu.  %s: %s", row + 1, text_of(findings, row, "severity"),
                  text_of(findings, row, "title"));
    struct cell lost = table_cell(findings, row, "lost_us");
    if (lost.type != CELL_NULL) {
        buffer_text(line, ". Loses ");
        print_duration(line, lost.integer);
        buffer_printf(line, "%s (%.0f%%)",
                      table_cell(findings, row, "steps").integer ? " a step" : "",
                      100 * table_cell(findings, row, "share").real);
    }
    const char *ranks = text_of(findings, row, "ranks");
    if (*ranks)
        buffer_printf(line, " on rank%s %s", strpbrk(ranks, ",-") ? "s" : "", ranks);
    buffer_printf(line, " [%s]", text_of(findings, row, "rule"));
}

void findings_render(const struct table *findings, size_t count, size_t width, struct buffer *out)
{
    static const char *const details[][2] = {
        {"location", "At "}, {"evidence", ""}, {"advice", "Try: "}};
    struct text_layout layout = {.width = width, .indent = INDENT};
    SCOPED(buffer) struct buffer line = {0};
    for (size_t row = 0; row < MIN(count, findings->rows.count); row++) {
        line.size = 0;
        describe_loss(findings, row, &line);
        render_paragraph(buffer_string(&line), layout, out);
        for (size_t i = 0; i < COUNT_OF(details); i++) {
            const char *text = text_of(findings, row, details[i][0]);
            line.size = 0;
            buffer_printf(&line, "%*s%s%s", INDENT, "", details[i][1], text);
            if (*text)
                render_paragraph(buffer_string(&line), layout, out);
        }
    }
    out->failed |= line.failed;
}

void findings_render_lead(const struct table *findings, size_t width, struct buffer *out)
{
    if (!findings->rows.count)
        return;
    size_t count = 1; // and those up to the last that is more than information
    for (size_t row = 1; row < MIN(findings->rows.count, LEADING); row++)
        if (strcmp(text_of(findings, row, "severity"), "info") != 0)
            count = row + 1;
    buffer_text(out, "\nFindings");
    if (count < findings->rows.count)
        buffer_printf(out, " (%zu of %zu; 'gputap analyze' lists all)", count,
                      findings->rows.count);
    buffer_text(out, "\n");
    findings_render(findings, count, width, out);
}
