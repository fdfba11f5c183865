#include "analysis/sql/sql.h"
#include "base/print.h"
#include "base/render.h"
#include "server/routes.h"

#define MOST_ROWS 10000
#define MOST_BYTES (16 << 20)

static void print_columns(const struct table *table, struct buffer *out)
{
    buffer_text(out, "{\"columns\": [");
    for (size_t i = 0; i < table->column_count; i++) {
        buffer_text(out, i ? ", " : "");
        print_json_text(out, table->columns[i].name);
    }
    buffer_text(out, "], \"rows\": ");
}

/** As JSON, which spells out a control character. */
static size_t text_size(const struct table *table)
{
    size_t size = 0;
    VECTOR_EACH (row, &table->rows)
        for (size_t i = 0; i < table->column_count; i++)
            for (const char *at = (*row)[i].type == CELL_TEXT ? (*row)[i].text : ""; *at; at++)
                size += (unsigned char)*at < ' ' ? strlen("\\u0000") : 1;
    return size;
}

struct error *answer_query(struct viewing *viewing, const struct request *request,
                           struct buffer *out)
{
    SCOPED(query) struct query *query = NULL;
    struct error *error = query_open(viewing_shown(viewing, request)->trace, request->body ?: "",
                                     &request->abandoned, &query);
    if (error)
        return error;
    query_limit_memory(query);
    bool is_csv = request_wants_csv(request), is_last = false, is_truncated = false;
    for (size_t count = 0; !is_last; count++) {
        SCOPED(table) struct table *row = NULL;
        if ((error = query_next(query, 1, &row))) {
            error->code = error->code == ERROR_FAILED ? ERROR_USAGE : error->code;
            return error;
        }
        is_truncated =
            row->rows.count && (count == MOST_ROWS || out->size + text_size(row) > MOST_BYTES);
        is_last = is_truncated || !row->rows.count;
        if (is_truncated && is_csv) // which has no place to say so
            return error_new(ERROR_USAGE,
                             "the result has over %d rows or %d MB; add a LIMIT, or use "
                             "'gputap query --csv', which has no limit",
                             MOST_ROWS, MOST_BYTES >> 20);
        struct table shown =
            is_last ? (struct table){.columns = row->columns, .column_count = row->column_count}
                    : *row;
        if (is_csv) {
            (count ? render_csv_rows : render_csv)(&shown, out);
            continue;
        }
        if (!count)
            print_columns(row, out);
        render_json_part(&shown, !count, is_last, out);
    }
    if (!is_csv)
        buffer_printf(out, ", \"truncated\": %s}\n", is_truncated ? "true" : "false");
    return NULL;
}
