#include "import/nsys/database.h"

#include <limits.h>
#include <sys/stat.h>

#include "trace/format.h"

#define LONGEST_DEFAULT 64

static void note_status(struct database *database, int status)
{
    if (!database->status && status != SQLITE_ROW && status != SQLITE_DONE)
        database->status = status;
}

/** A view is none: it could run any query. */
static bool has_table(struct database *database, const char *table)
{
    return sqlite3_table_column_metadata(database->sqlite, NULL, table, NULL, NULL, NULL, NULL,
                                         NULL, NULL) == SQLITE_OK;
}

static void refuse_as_inflated(struct database *database)
{
    if (!database->refusal)
        database->refusal = error_new(
            ERROR_UNSUPPORTED,
            "'%s' stands for far more than it holds, as by computed columns or very long names; "
            "export it again with 'nsys export --type sqlite'",
            database->job->path);
}

/** SQLite makes such values for each row, also where they are not asked for. */
static bool makes_up_values(struct database *database, const char *table)
{
    enum {
        DEFAULT = 4,
        HIDDEN = 6
    };
    char query[128];
    snprintf(query, sizeof(query), "PRAGMA table_xinfo(%s)", table);
    SCOPED(rows) struct rows columns = {0};
    sqlite3_prepare_v2(database->sqlite, query, -1, &columns.statement, NULL);
    while (sqlite3_step(columns.statement) == SQLITE_ROW)
        if (sqlite3_column_int(columns.statement, HIDDEN) ||
            sqlite3_column_bytes(columns.statement, DEFAULT) > LONGEST_DEFAULT)
            return true;
    return false;
}

struct rows rows_open(struct database *database, const char *table, const char *const *columns)
{
    struct rows rows = {.allowance = &database->allowance};
    char query[128];
    snprintf(query, sizeof(query), "SELECT * FROM %s", table);
    if (has_table(database, table))
        note_status(database, sqlite3_prepare_v3(database->sqlite, query, -1,
                                                 SQLITE_PREPARE_NO_VTAB, &rows.statement, NULL));
    if (rows.statement && makes_up_values(database, table))
        refuse_as_inflated(database);
    for (int i = 0; i < MAX_COLUMNS; i++)
        rows.places[i] = UNKNOWN;
    for (int place = 0; place < sqlite3_column_count(rows.statement); place++)
        for (int i = 0; columns[i]; i++)
            if (sqlite3_stricmp(sqlite3_column_name(rows.statement, place), columns[i]) == 0)
                rows.places[i] = place;
    return rows;
}

bool rows_next(struct database *database, struct rows *rows)
{
    if (database->allowance < 0)
        refuse_as_inflated(database);
    if (!rows->statement || database->failed || database->refusal)
        return false;
    int status = sqlite3_step(rows->statement);
    database->allowance -= MAX_EXPANSION; // a damaged table may give its rows again and again
    note_status(database, status);
    return status == SQLITE_ROW;
}

static const char *charged(const struct rows *rows, const char *text)
{
    *rows->allowance -= strlen(text);
    return text;
}

const char *rows_text(const struct rows *rows, int column)
{
    int place = rows->places[column];
    const unsigned char *text =
        place == UNKNOWN ? NULL : sqlite3_column_text(rows->statement, place);
    return text ? charged(rows, (const char *)text) : "";
}

const char *rows_string(const struct database *database, const struct rows *rows, int column)
{
    const uint64_t *offset = rows_has(rows, column)
                                 ? map_find(&database->string_offsets, rows_integer(rows, column))
                                 : NULL;
    return offset ? charged(rows, (const char *)database->strings.data + *offset) : "";
}

static void read_strings(struct database *database)
{
    SCOPED(rows)
    struct rows rows = rows_open(database, "StringIds", (const char *[]){"id", "value", NULL});
    while (rows_next(database, &rows)) {
        size_t offset = database->strings.size;
        buffer_whole_text(&database->strings, rows_text(&rows, 1));
        database->failed |= database->strings.failed ||
                            !map_put(&database->string_offsets, rows_integer(&rows, 0), offset);
    }
}

static bool find_process(struct database *database, int64_t global_id, uint32_t *index)
{
    global_id &= ~ID_MASK;
    uint64_t *number = map_slot(&database->process_numbers, global_id);
    if (number && !*number) {
        struct trace_process process = {.host = database->host,
                                        .pid = global_id >> ID_BITS & ID_MASK,
                                        .container_pid = UNKNOWN,
                                        .rank = UNKNOWN};
        if (!vector_push(&database->processes, (struct nsys_process){global_id, process, 0}))
            return false;
        *number = database->processes.count;
        database->first_process = trace_writer_process(database->writer, &process) + 1 - *number;
    }
    *index = number ? *number - 1 : 0;
    return number != NULL;
}

struct nsys_track *database_track(struct database *database, int64_t global_id,
                                  enum track_type type, int32_t device, int64_t id)
{
    int64_t key[] = {global_id & ~ID_MASK, type, device, id};
    bool added;
    uint32_t number = intern(&database->track_numbers, key, sizeof(key), &added);
    if (number > MAX_FILE_TRACKS) {
        database->refusal = database->refusal ?: too_many_tracks(database->job);
        return NULL;
    }
    struct nsys_track track = {.track = {.type = type, .id = id, .device = device}};
    if (added && find_process(database, global_id, &track.process)) {
        track.track.process = database->first_process + track.process;
        track.id = trace_writer_track(database->writer, &track.track);
        database->failed |= !vector_push(&database->tracks, track);
    }
    database->failed |= !number || number > database->tracks.count;
    return database->failed ? NULL : &database->tracks.items[number - 1];
}

static void scoped_database(struct database *database)
{
    sqlite3_close(database->sqlite);
    error_free(database->refusal);
    buffer_free(&database->strings);
    buffer_free(&database->scratch);
    map_free(&database->string_offsets);
    map_free(&database->kernel_symbols);
    vector_free(&database->processes);
    map_free(&database->process_numbers);
    vector_free(&database->tracks);
    interner_free(&database->track_numbers);
    gpu_order_free(&database->gpu_order);
}

static struct error *open_database(struct database *database)
{
    const char *path = database->job->path;
    char plain[PATH_MAX + 2]; // so that it is never taken for a URI
    snprintf(plain, sizeof(plain), "%s%s", *path == '/' ? "" : "./", path);
    int status =
        sqlite3_open_v2(plain, &database->sqlite, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, NULL);
    // A writable schema is what makes SQLite read a file that is shorter than its header says.
    if (status == SQLITE_OK)
        status = sqlite3_exec(database->sqlite,
                              "PRAGMA trusted_schema = OFF; PRAGMA writable_schema = ON;"
                              "PRAGMA cell_size_check = ON; SELECT 1 FROM sqlite_master LIMIT 1",
                              NULL, NULL, NULL);
    if (status != SQLITE_OK)
        return error_new(ERROR_FORMAT, "cannot read the database '%s': %s; export it again", path,
                         sqlite3_errstr(status));
    if (!has_table(database, "StringIds"))
        return error_new(ERROR_FORMAT,
                         "'%s' is not a trace: the database has no table StringIds, as those of "
                         "'nsys export --type sqlite' have",
                         path);
    return NULL;
}

/** With a writable schema, SQLite passes over a table whose definition is damaged. */
static void check_schema(struct database *database)
{
    SCOPED(rows)
    struct rows rows = rows_open(database, "sqlite_master", (const char *[]){"type", "name", NULL});
    while (rows_next(database, &rows))
        if (strcmp(rows_text(&rows, 0), "table") == 0 && !has_table(database, rows_text(&rows, 1)))
            note_status(database, SQLITE_CORRUPT);
}

/** SQLite's header gives the size of a page at byte 16, and their number at byte 28. */
static void note_damage(struct database *database, int64_t size)
{
    SCOPED(file) FILE *file = fopen(database->job->path, "rbe");
    uint8_t header[32];
    if (!file || !fread(header, sizeof(header), 1, file))
        return;
    int64_t page_size = header[17] == 1 ? 1 << 16 : header[16] << 8, pages = 0;
    for (int i = 28; i < 32; i++)
        pages = pages << 8 | header[i];
    if (size < pages * page_size)
        repairs_add(&database->job->repairs, REPAIR_TRUNCATED, size);
    else if (database->status)
        repairs_add(&database->job->repairs, REPAIR_DAMAGED_TABLE, UNKNOWN);
}

static int64_t size_of(const char *database, const char *suffix)
{
    char path[PATH_MAX + 8];
    snprintf(path, sizeof(path), "%s%s", database, suffix);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

struct error *import_nsys(struct import_job *job)
{
    SCOPED(database) struct database database = {.job = job, .writer = job->writer};
    struct error *error = open_database(&database);
    if (error)
        return error;
    int64_t size = size_of(job->path, "");
    database.allowance = MAX_EXPANSION * (size + size_of(job->path, "-wal"));
    database.host = trace_writer_host(job->writer, &(struct trace_host){0});
    check_schema(&database);
    read_strings(&database);
    database_read_events(&database);
    database_describe(&database);
    note_damage(&database, size);
    bool failed = database.failed || database.gpu_order.failed || database.scratch.failed ||
                  database.status == SQLITE_NOMEM;
    return failed ? error_no_memory() : TAKE(database.refusal);
}
