// The database as one file. Readers never wait; writers take turns, and wait for the disk together.
#include <errno.h>
#include <pthread.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "console/store/driver.h"
#include "console/store/patience.h"

struct sqlite_db {
    struct db db;
    sqlite3 *handle;
    int64_t changes_flushed;
    sqlite3_stmt *prepared[256];
};

/** SQLite's own waiting is by sleeps of up to 100 ms, which is left for other processes. */
static pthread_mutex_t writer = PTHREAD_MUTEX_INITIALIZER;

static struct sqlite_db *own(struct db *db)
{
    return (struct sqlite_db *)db;
}

static struct error *failure(sqlite3 *handle)
{
    const char *why = sqlite3_errmsg(handle), *path = sqlite3_db_filename(handle, "main");
    switch (sqlite3_errcode(handle)) {
    case SQLITE_CONSTRAINT:
        return error_new(ERROR_UNSUPPORTED, "that conflicts with what is stored (%s)", why);
    case SQLITE_BUSY:
        return error_new(ERROR_BUSY, "another program has locked the database '%s'; end it", path);
    case SQLITE_FULL:
    case SQLITE_IOERR:
        return error_new(ERROR_BUSY, "cannot use the database '%s': %s; check its disk", path, why);
    case SQLITE_NOTADB:
    case SQLITE_CORRUPT:
        return error_new(ERROR_FAILED, "cannot read the database '%s': %s; restore a backup", path,
                         why);
    default:
        return error_new(ERROR_FAILED, "the database refused a statement: %s", why);
    }
}

static struct error *run_script(sqlite3 *handle, const char *sql)
{
    return sqlite3_exec(handle, sql, NULL, NULL, NULL) ? failure(handle) : NULL;
}

static struct error *begin_writing(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + store_patience()};
    if (pthread_mutex_timedlock(&writer, &deadline))
        return error_new(ERROR_BUSY, "the database is overloaded; try again");
    return NULL;
}

/** What synchronous=FULL does, but after the next writer has been let in. */
static struct error *end_writing(struct sqlite_db *db, struct error *error)
{
    pthread_mutex_unlock(&writer);
    int64_t changes = sqlite3_total_changes64(db->handle);
    if (error || changes == db->changes_flushed)
        return error;
    sqlite3_file *log = NULL;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    if (log && log->pMethods && log->pMethods->xSync(log, SQLITE_SYNC_NORMAL))
        return error_new(ERROR_BUSY, "cannot flush the database; check its disk");
    db->changes_flushed = changes;
    return NULL;
}

static int bind(sqlite3_stmt *prepared, int index, const json_t *parameters)
{
    // To SQLite, $2 is a name like any other.
    const char *name = sqlite3_bind_parameter_name(prepared, index);
    json_t *value = json_array_get(parameters, name ? strtoul(name + 1, NULL, 10) - 1 : SIZE_MAX);
    if (json_is_string(value))
        return sqlite3_bind_text(prepared, index, json_string_value(value), -1, SQLITE_STATIC);
    if (json_is_integer(value))
        return sqlite3_bind_int64(prepared, index, json_integer_value(value));
    if (json_is_real(value))
        return sqlite3_bind_double(prepared, index, json_real_value(value));
    return value ? sqlite3_bind_null(prepared, index) : SQLITE_RANGE;
}

static json_t *column_value(sqlite3_stmt *prepared, int column)
{
    switch (sqlite3_column_type(prepared, column)) {
    case SQLITE_NULL:
        return json_null();
    case SQLITE_INTEGER:
        return json_integer(sqlite3_column_int64(prepared, column));
    case SQLITE_FLOAT:
        return json_real(sqlite3_column_double(prepared, column));
    default:
        return json_string((const char *)sqlite3_column_text(prepared, column));
    }
}

static struct error *append_row(sqlite3_stmt *prepared, json_t *rows)
{
    json_t *row = json_object();
    struct error *error = json_array_append_new(rows, row) ? error_no_memory() : NULL;
    for (int i = 0; i < sqlite3_column_count(prepared) && !error; i++)
        error = row_set(row, sqlite3_column_name(prepared, i), column_value(prepared, i));
    return error;
}

static struct error *step_through(sqlite3 *handle, sqlite3_stmt *prepared,
                                  struct statement *statement)
{
    struct error *error = NULL;
    for (int result; !error && (result = sqlite3_step(prepared)) != SQLITE_DONE;) {
        if (result != SQLITE_ROW)
            error = failure(handle);
        else if (statement->rows)
            error = append_row(prepared, statement->rows);
    }
    sqlite3_reset(prepared);
    statement->changed = sqlite3_stmt_readonly(prepared) ? 0 : sqlite3_changes64(handle);
    return error;
}

/** Preparing costs more than running. */
static sqlite3_stmt *prepare(struct sqlite_db *db, const char *sql)
{
    sqlite3_stmt **slot = &db->prepared[XXH3_64bits(sql, strlen(sql)) % COUNT_OF(db->prepared)];
    if (!*slot || strcmp(sqlite3_sql(*slot), sql) != 0) {
        sqlite3_finalize(*slot);
        sqlite3_prepare_v2(db->handle, sql, -1, slot, NULL);
    }
    return *slot;
}

static struct error *execute(struct db *db, struct statement *statement)
{
    sqlite3 *handle = own(db)->handle;
    if (!statement->parameters)
        return run_script(handle, statement->sql);
    sqlite3_stmt *prepared = prepare(own(db), statement->sql);
    if (!prepared)
        return failure(handle);
    for (int i = 1; i <= sqlite3_bind_parameter_count(prepared); i++)
        if (bind(prepared, i, statement->parameters))
            return error_new(ERROR_FAILED, "cannot bind a parameter of: %s", statement->sql);
    if (db->is_in_transaction || sqlite3_stmt_readonly(prepared))
        return step_through(handle, prepared, statement);
    return begin_writing() ?: end_writing(own(db), step_through(handle, prepared, statement));
}

static struct error *begin(struct db *db, enum transaction_kind kind)
{
    (void)kind;
    struct error *error = begin_writing();
    if (!error && (error = run_script(own(db)->handle, "BEGIN IMMEDIATE")))
        pthread_mutex_unlock(&writer);
    return error;
}

static void roll_back(struct db *db)
{
    sqlite3_exec(own(db)->handle, "ROLLBACK", NULL, NULL, NULL);
    pthread_mutex_unlock(&writer);
}

static struct error *commit(struct db *db)
{
    struct error *error = run_script(own(db)->handle, "COMMIT");
    if (error)
        roll_back(db);
    return error ?: end_writing(own(db), NULL);
}

static void close_file(struct db *db)
{
    for (size_t i = 0; i < COUNT_OF(own(db)->prepared); i++)
        sqlite3_finalize(own(db)->prepared[i]);
    sqlite3_close(own(db)->handle);
    free(db);
}

static struct error *configure(sqlite3 *handle)
{
    sqlite3_busy_timeout(handle, store_patience() * 1000);
    // Rivals to switch a new file to WAL are refused without waiting.
    int64_t deadline = clock_now() + store_patience() * SECOND;
    while (sqlite3_exec(handle, "PRAGMA journal_mode = WAL", NULL, NULL, NULL)) {
        if (sqlite3_errcode(handle) != SQLITE_BUSY || clock_now() > deadline)
            return failure(handle);
        clock_sleep(10 * MILLISECOND);
    }
    return run_script(handle, "PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;"
                              "PRAGMA case_sensitive_like = ON; PRAGMA temp_store = MEMORY;"
                              "PRAGMA journal_size_limit = 67108864");
}

static struct error *open_file(const char *path, struct db **out)
{
    // SQLite would let everyone read it. Opening it here would drop other connections' locks.
    if (mknod(path, S_IFREG | 0600, 0) && errno != EEXIST)
        return error_os(errno, "cannot make the database '%s'", path);
    struct sqlite_db *whole = calloc(1, sizeof(*whole));
    if (!whole)
        return error_no_memory();
    SCOPED(db) struct db *db = &whole->db;
    db->driver = &sqlite_driver;
    sqlite3 **handle = &own(db)->handle;
    if (sqlite3_open_v2(path, handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_db_readonly(*handle, "main"))
        return error_os(sqlite3_system_errno(*handle) ?: EACCES, "cannot write the database '%s'",
                        path);
    struct error *error = configure(*handle);
    if (!error)
        *out = TAKE(db);
    return error;
}

const struct db_driver sqlite_driver = {
    .open = open_file,
    .close = close_file,
    .execute = execute,
    .begin = begin,
    .commit = commit,
    .roll_back = roll_back,
    .size_sql = "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size",
};
