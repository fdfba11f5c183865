// What is the same for every database: parameters, rows and the retrying of transactions.
#include "console/store/db.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/random.h>

#include "base/lock.h"
#include "base/words.h"
#include "console/store/driver.h"
#include "console/store/patience.h"
#include "console/store/tally.h"

#define MOST_ATTEMPTS 20
#define JSON_ENDING "_json"

struct tally database_tally;

struct error *db_open(const char *location, struct db **out)
{
    struct error *error = store_check_patience();
    if (error)
        return error;
    if (STARTS_WITH(location, "postgres://", "postgresql://"))
        return postgres_driver.open(location, out);
    if (strstr(location, "://") || strstr(location, "password="))
        return error_new(ERROR_USAGE, "the database is of no known kind; give a postgres:// URL, "
                                      "or the path of an SQLite file");
    return sqlite_driver.open(location, out);
}

void db_close(struct db *db)
{
    if (db)
        db->driver->close(db);
}

struct error *row_set(json_t *row, const char *column, json_t *value)
{
    size_t length = strlen(column), ending = strlen(JSON_ENDING);
    if (length > ending && strcmp(column + length - ending, JSON_ENDING) == 0) {
        length -= ending;
        if (json_is_string(value)) {
            SCOPED(json_t) json_t *text = value;
            value = json_loads(json_string_value(text), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
            if (!value)
                return error_new(ERROR_FAILED, "the database's column %s holds no JSON", column);
        }
    }
    return json_object_setn_new(row, column, length, value) ? error_no_memory() : NULL;
}

/** A new value of a kind that drivers know. */
static json_t *plain_value(json_t *value)
{
    if (json_is_boolean(value))
        return json_integer(json_is_true(value));
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    SCOPED(memory) char *text = json_dumps(value, JSON_COMPACT);
    return json_string_nocheck(text);
}

static struct error *pack_parameters(const char *types, va_list arguments, json_t **parameters)
{
    char format[128];
    json_error_t why;
    snprintf(format, sizeof(format), "[%s]", types ?: "");
    *parameters = json_vpack_ex(&why, 0, format, arguments);
    if (!*parameters && json_error_code(&why) == json_error_invalid_utf8)
        return error_new(ERROR_USAGE, "a text is not UTF-8; encode it so");
    if (!*parameters)
        return error_new(ERROR_FAILED, "cannot pass a value to the database: %s", why.text);
    for (size_t i = 0; i < json_array_size(*parameters); i++) {
        json_t *value = plain_value(json_array_get(*parameters, i));
        if (json_array_set_new(*parameters, i, value))
            return error_no_memory();
        if (json_is_string(value) && strlen(json_string_value(value)) < json_string_length(value))
            return error_new(ERROR_USAGE, "a text holds a NUL character; remove it");
    }
    return NULL;
}

static struct error *doomed(void)
{
    return error_new(ERROR_BUSY, "the database gave up a transaction; try again");
}

static bool should_retry(struct db *db, struct error *error, int attempt)
{
    if (!error || !db->has_conflict || attempt == MOST_ATTEMPTS)
        return false;
    error_free(error);
    database_tally.retries++;
    return true;
}

static struct error *execute(struct db *db, struct statement *statement)
{
    if (db->is_doomed)
        return doomed();
    int64_t start = clock_now();
    for (int attempt = 1;; attempt++) {
        db->has_conflict = false;
        struct error *error = db->driver->execute(db, statement);
        db->is_doomed = error && db->is_in_transaction;
        if (db->is_doomed && db->has_conflict)
            return error; // counted as the transaction's retry
        if (!should_retry(db, error, attempt))
            return tally_count(&database_tally, start, error);
    }
}

static struct error *execute_with(struct db *db, struct statement *statement, const char *types,
                                  va_list arguments)
{
    SCOPED(json_t) json_t *parameters = NULL;
    struct error *error = pack_parameters(types, arguments, &parameters);
    statement->parameters = parameters;
    return error ?: execute(db, statement);
}

static struct error *find_rows(struct db *db, json_t **out, const char *sql, const char *types,
                               va_list arguments)
{
    SCOPED(json_t) json_t *rows = json_array();
    struct statement statement = {sql, .rows = rows};
    struct error *error = rows ? execute_with(db, &statement, types, arguments) : error_no_memory();
    if (!error)
        *out = TAKE(rows);
    return error;
}

struct error *db_rows(struct db *db, json_t **rows, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    struct error *error = find_rows(db, rows, sql, types, arguments);
    va_end(arguments);
    return error;
}

struct error *db_row(struct db *db, json_t **row, const char *sql, const char *types, ...)
{
    SCOPED(json_t) json_t *rows = NULL;
    va_list arguments;
    va_start(arguments, types);
    struct error *error = find_rows(db, &rows, sql, types, arguments);
    va_end(arguments);
    if (!error)
        *row = json_incref(json_array_get(rows, 0));
    return error;
}

struct error *db_run(struct db *db, int64_t *changed, const char *sql, const char *types, ...)
{
    struct statement statement = {.sql = sql};
    va_list arguments;
    va_start(arguments, types);
    struct error *error = execute_with(db, &statement, types, arguments);
    va_end(arguments);
    if (changed)
        *changed = error ? 0 : statement.changed;
    return error;
}

struct error *db_script(struct db *db, const char *sql)
{
    return execute(db, &(struct statement){.sql = sql});
}

static struct error *attempt_transaction(struct db *db, enum transaction_kind kind,
                                         struct error *(*work)(struct db *db, void *context),
                                         void *context)
{
    db->has_conflict = false;
    int64_t start = clock_now();
    struct error *error = tally_count(&database_tally, start, db->driver->begin(db, kind));
    if (error)
        return error;
    db->is_in_transaction = true;
    error = work(db, context) ?: db->is_doomed ? doomed() : NULL;
    start = clock_now();
    if (error)
        db->driver->roll_back(db);
    else if (!(error = db->driver->commit(db)) || !db->has_conflict)
        error = tally_count(&database_tally, start, error);
    db->is_in_transaction = db->is_doomed = false;
    return error;
}

struct error *db_transaction_of_kind(struct db *db, enum transaction_kind kind,
                                     struct error *(*work)(struct db *db, void *context),
                                     void *context)
{
    if (db->is_in_transaction)
        return work(db, context);
    for (int attempt = 1;; attempt++) {
        struct error *error = attempt_transaction(db, kind, work, context);
        if (!should_retry(db, error, attempt))
            return error;
        // Rivals for one row would otherwise go on defeating each other.
        kind = MAX(kind, TRANSACTION_ALONE);
    }
}

struct error *db_transaction(struct db *db, struct error *(*work)(struct db *db, void *context),
                             void *context)
{
    return db_transaction_of_kind(db, TRANSACTION_SHARED, work, context);
}

void db_new_id(char id[ID_SIZE])
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int64_t last;
    uint32_t noise = 0;
    if (getrandom(&noise, sizeof(noise), 0) < 0)
        noise = clock_now();
    int64_t now = db_now();
    HOLD(&mutex);
    last = MAX(last + 1, now);
    snprintf(id, ID_SIZE, "%013" PRIx64 "%07" PRIx32, last, noise >> 4);
}

json_int_t db_id_time(const char *id)
{
    char time[14];
    if (strlen(id) != 20 || strspn(id, "0123456789abcdef") != 20)
        return 0;
    snprintf(time, sizeof(time), "%s", id);
    return strtoll(time, NULL, 16);
}

json_int_t db_now(void)
{
    return clock_read(CLOCK_REALTIME) / MICROSECOND;
}
