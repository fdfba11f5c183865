// The tables as an ordinary database.
#include "analysis/sql/database.h"
#include "analysis/sql/fields.h"
#include "analysis/sql/sql.h"

static void copy_rows(struct buffer *sql, const char *table, int32_t rank)
{
    buffer_printf(sql, "SELECT * FROM main.%s", table);
    if (rank != UNKNOWN)
        buffer_printf(sql, " WHERE rank = %d", rank);
    buffer_text(sql, ";");
}

static void copy_events(struct buffer *sql, const struct event_table *table, int32_t rank)
{
    buffer_printf(sql, "CREATE TABLE saved.%s(id INTEGER PRIMARY KEY", table->name);
    enum field field;
    for (int column = 1; (field = field_at(table, column)); column++)
        buffer_printf(sql, ", %s %s", fields[field].name, fields[field].type);
    buffer_printf(sql, "); INSERT INTO saved.%s ", table->name);
    copy_rows(sql, table->name, rank);
}

static bool is_samples(const struct event_table *table)
{
    return table->kinds == KIND_BIT(EVENT_SAMPLE);
}

/** A stack's text takes kilobytes, so it is saved once, and `samples` is a view. */
static void copy_samples(struct buffer *sql, const struct event_table *table, int32_t rank)
{
    SCOPED(buffer) struct buffer only = {0};
    if (rank != UNKNOWN)
        buffer_printf(&only, " WHERE rank = %d", rank);
    buffer_text(sql, "CREATE TABLE saved.sample_rows AS SELECT id");
    enum field field;
    for (int column = 1; (field = field_at(table, column)) != FIELD_STACK; column++)
        buffer_printf(sql, ", %s", fields[field].name);
    buffer_printf(sql,
                  " FROM main.samples%s;"
                  "CREATE TABLE saved.sample_stacks(stack_id INTEGER PRIMARY KEY, stack TEXT);"
                  "INSERT INTO saved.sample_stacks SELECT stack_id, stack FROM main.samples WHERE"
                  " +id IN (SELECT min(id) FROM saved.sample_rows GROUP BY stack_id);"
                  "CREATE VIEW saved.samples AS SELECT * FROM sample_rows JOIN sample_stacks"
                  " USING (stack_id);",
                  buffer_string(&only));
    sql->failed |= only.failed;
}

static void write_script(struct buffer *sql, const struct trace *trace, int32_t rank)
{
    // The file takes its name only once it is whole, so it needs no journal.
    buffer_text(sql, "PRAGMA saved.journal_mode = OFF; PRAGMA saved.synchronous = OFF; BEGIN;");
    for (const char *const *table = definition_tables; *table; table++) {
        buffer_printf(sql, "CREATE TABLE saved.%s AS ", *table);
        copy_rows(sql, *table, rank);
    }
    const struct event_table *parts = event_tables + 1;
    for (const struct event_table *table = parts; table->name; table++)
        if (event_table_exists(trace, table))
            (is_samples(table) ? copy_samples : copy_events)(sql, table, rank);
    buffer_text(sql, "CREATE VIEW saved.events AS ");
    for (const struct event_table *table = parts; !is_samples(table); table++) {
        if (!event_table_exists(trace, table))
            continue;
        buffer_text(sql, table == parts ? "" : " UNION ALL ");
        for (enum field field = FIELD_ID; field <= FIELD_ARGS; field++)
            buffer_printf(sql, "%s%s", field == FIELD_ID ? "SELECT " : ", ", fields[field].name);
        buffer_printf(sql, " FROM %s", table->name);
    }
    buffer_text(sql, "; COMMIT;");
}

struct error *sql_save(const struct trace *trace, int32_t rank, const char *path,
                       const char *shown_path)
{
    SCOPED(database) struct database database = {0};
    struct error *error = database_open(trace, &database);
    if (error)
        return error;
    // Without the "./", a name that begins with "file:" would be read as a URI.
    char *attach = sqlite3_mprintf("ATTACH '%s%q' AS saved;", *path == '/' ? "" : "./", path);
    if (!attach)
        return error_no_memory();
    SCOPED(buffer) struct buffer sql = {0};
    buffer_text(&sql, attach);
    sqlite3_free(attach);
    write_script(&sql, trace, rank);
    const char *script = buffer_string(&sql);
    if (sql.failed)
        return error_no_memory();
    if (sqlite3_exec(database.connection, script, NULL, NULL, NULL) == SQLITE_OK)
        return NULL;
    if (database.failure)
        return TAKE(database.failure);
    return error_new(ERROR_OS, "cannot write '%s': %s", shown_path,
                     sqlite3_errmsg(database.connection));
}
