#include <float.h>

#include "analysis/sql/database.h"
#include "analysis/sql/fields.h"
#include "analysis/sql/sql.h"
#include "base/intern.h"
#include "base/print.h"

#define STEPS_BETWEEN_CHECKS 1000
#define MOST_VALUE_BYTES (16 << 20)
#define MOST_LOADED_ROWS 2000000
#define MOST_HEAP_BYTES (128 << 20)

struct query {
    struct database database;
    sqlite3_stmt *statement;
    VECTOR(struct column) columns;
    struct interner column_names;
    bool was_refused, is_done;
};

static int is_cancelled(void *database)
{
    return database_is_cancelled(database);
}

static int authorize(void *refused, int action, const char *first, const char *second,
                     const char *schema, const char *trigger)
{
    (void)schema, (void)trigger;
    // SQLite itself touches its catalogue to connect a table such as json_each.
    bool allowed = action == SQLITE_SELECT || action == SQLITE_READ || action == SQLITE_RECURSIVE ||
                   (action == SQLITE_UPDATE && strcmp(first, "sqlite_master") == 0) ||
                   (action == SQLITE_PRAGMA && sqlite3_stricmp(first, "table_info") == 0) ||
                   (action == SQLITE_FUNCTION && sqlite3_stricmp(second, "load_extension") != 0 &&
                    sqlite3_stricmp(second, "fts3_tokenizer") != 0);
    *(bool *)refused |= !allowed;
    return allowed ? SQLITE_OK : SQLITE_DENY;
}

static struct error *not_read_only(void)
{
    return error_new(ERROR_USAGE, "a query can only read the trace; for a database that you can "
                                  "change, use 'gputap export --format sqlite'");
}

static void list_columns(sqlite3 *connection, const char *table, struct buffer *out)
{
    char sql[64];
    snprintf(sql, sizeof(sql), "SELECT * FROM %s", table);
    sqlite3_stmt *all = NULL;
    sqlite3_prepare_v2(connection, sql, -1, &all, NULL);
    buffer_printf(out, "; %s has", table);
    for (int i = 0; i < sqlite3_column_count(all); i++)
        buffer_printf(out, "%s %s", i ? "," : "", sqlite3_column_name(all, i));
    sqlite3_finalize(all);
}

/** SQLite's complaint, with the names that it would have known. */
static struct error *explain(sqlite3 *connection, const char *sql)
{
    SCOPED(buffer) struct buffer text = {0};
    buffer_text(&text, sqlite3_errmsg(connection));
    if (strstr(buffer_string(&text), "may not be modified"))
        return not_read_only();
    bool lacks_table = strstr(buffer_string(&text), "no such table");
    bool lacks_column = strstr(buffer_string(&text), "no such column");
    const char *separator = "; the tables are ";
    const struct event_table *events = event_tables;
    for (const char *const *other = definition_tables; *other; separator = ", ") {
        const char *table = events->name ? events++->name : *other++;
        if (lacks_table && sqlite3_table_column_metadata(connection, "main", table, NULL, NULL,
                                                         NULL, NULL, NULL, NULL) == SQLITE_OK)
            buffer_printf(&text, "%s%s", separator, table);
        if (lacks_column && strcasestr(sql, table))
            list_columns(connection, table, &text);
    }
    return error_new(ERROR_USAGE, "bad query: %s", buffer_string(&text));
}

static struct error *prepare(struct query *query, const char *sql)
{
    sqlite3 *connection = query->database.connection;
    const char *rest;
    if (sqlite3_prepare_v2(connection, sql, -1, &query->statement, &rest) != SQLITE_OK)
        return query->was_refused ? not_read_only() : explain(connection, sql);
    if (!query->statement)
        return error_new(ERROR_USAGE, "the query is empty; try \"SELECT * FROM kernels LIMIT 5\"");
    if (!sqlite3_stmt_readonly(query->statement) || !sqlite3_column_count(query->statement))
        return not_read_only();
    sqlite3_stmt *second = NULL;
    bool has_more = sqlite3_prepare_v2(connection, rest, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    return has_more ? error_new(ERROR_USAGE, "the query goes on after ';'; run one at a time")
                    : NULL;
}

/** A name that comes again is numbered, or a JSON reader would keep only one of them. */
static bool name_columns(struct query *query)
{
    for (int i = 0; i < sqlite3_column_count(query->statement); i++) {
        const char *given = sqlite3_column_name(query->statement, i);
        if (!given || !vector_reserve(&query->columns, i + 1))
            return false;
        SCOPED(buffer) struct buffer name = {0};
        SCOPED(buffer) struct buffer heading = {0};
        buffer_text(&name, given);
        bool is_new = false;
        for (int number = 2;
             intern(&query->column_names, buffer_string(&name), name.size, &is_new) && !is_new &&
             !name.failed;
             number++) {
            name.size = 0;
            buffer_printf(&name, "%s_%d", given, number);
        }
        print_visible(&heading, buffer_string(&name));
        buffer_string(&heading);
        if (!is_new || name.failed || heading.failed)
            return false;
        query->columns.items[query->columns.count++] =
            (struct column){(char *)TAKE(name.data), (char *)TAKE(heading.data)};
    }
    return true;
}

struct error *query_open(const struct trace *trace, const char *sql, const atomic_bool *cancel,
                         struct query **out)
{
    SCOPED(query) struct query *query = calloc(1, sizeof(*query));
    if (!query)
        return error_no_memory();
    struct error *error = database_open(trace, &query->database);
    if (error)
        return error;
    query->database.cancel = cancel;
    sqlite3 *connection = query->database.connection;
    sqlite3_set_authorizer(connection, authorize, &query->was_refused);
    sqlite3_progress_handler(connection, STEPS_BETWEEN_CHECKS, is_cancelled, &query->database);
    if ((error = prepare(query, sql)))
        return error;
    if (!name_columns(query))
        return error_no_memory();
    *out = TAKE(query);
    return NULL;
}

void query_limit_memory(struct query *query)
{
    sqlite3_limit(query->database.connection, SQLITE_LIMIT_LENGTH, MOST_VALUE_BYTES);
    query->database.most_loaded_rows = MOST_LOADED_ROWS;
    sqlite3_hard_heap_limit64(MOST_HEAP_BYTES);
}

/** To the digits that a double is sure of, so that a sum of times does not end in 9999. */
static double without_noise(double value)
{
    char text[32];
    snprintf(text, sizeof(text), "%.*g", DBL_DIG, value);
    return strtod(text, NULL);
}

static struct cell read_cell(sqlite3_stmt *statement, int column)
{
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return (struct cell){.type = CELL_ID, .integer = sqlite3_column_int64(statement, column)};
    if (type == SQLITE_FLOAT)
        return (struct cell){.type = CELL_EXACT,
                             .real = without_noise(sqlite3_column_double(statement, column))};
    const char *text = (const char *)sqlite3_column_text(statement, column);
    return cell_if(text, (struct cell){.type = CELL_TEXT, .text = text});
}

static struct error *failure_of(struct database *database)
{
    if (database_is_cancelled(database))
        return error_new(ERROR_FAILED, "the query was cancelled");
    if (database->failure)
        return TAKE(database->failure);
    return error_new(ERROR_FAILED, "the query failed: %s", sqlite3_errmsg(database->connection));
}

struct error *query_next(struct query *query, size_t limit, struct table **out)
{
    SCOPED(table) struct table *table = table_new(query->columns.items, query->columns.count);
    SCOPED(memory) struct cell *cells = calloc(query->columns.count, sizeof(*cells));
    if (!cells)
        return error_no_memory();
    for (size_t row = 0; row < limit && !query->is_done; row++) {
        int status = sqlite3_step(query->statement);
        query->is_done = status != SQLITE_ROW;
        if (status == SQLITE_DONE)
            break;
        if (status != SQLITE_ROW)
            return failure_of(&query->database);
        for (size_t i = 0; i < query->columns.count; i++)
            cells[i] = read_cell(query->statement, i);
        table_add(table, cells);
    }
    return table_finish(&table, out);
}

void query_close(struct query *query)
{
    if (!query)
        return;
    sqlite3_finalize(query->statement);
    scoped_database(&query->database);
    VECTOR_EACH (column, &query->columns) {
        free((char *)column->name);
        free((char *)column->heading);
    }
    vector_free(&query->columns);
    interner_free(&query->column_names);
    free(query);
}
