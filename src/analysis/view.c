#include "analysis/view.h"

static bool is_chosen(const char *heading, const char *headings)
{
    for (size_t size; *headings; headings += size + (headings[size] == ',')) {
        size = strcspn(headings, ",");
        if (size == strlen(heading) && memcmp(headings, heading, size) == 0)
            return true;
    }
    return false;
}

void render_view(const struct table *table, const char *headings, struct text_layout layout,
                 struct buffer *out)
{
    SCOPED(memory) struct column *columns = calloc(table->column_count + 1, sizeof(*columns));
    if (!columns) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        const char *heading = table->columns[i].heading;
        if (heading && (!headings || is_chosen(heading, headings)))
            columns[i].heading = heading;
    }
    struct table view = *table;
    view.columns = columns;
    render_text(&view, layout, out);
}
