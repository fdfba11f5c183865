// The database in PostgreSQL, made to behave as SQLite does.
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#include "base/words.h"
#include "console/store/postgres_dialect.h"
#include "console/store/postgres_pool.h"

#define MOST_PARAMETERS 64
#define MOST_PREPARED 512
#define MIGRATION_PATIENCE (3600 * SECOND)

// From pg_type, which only the server's headers have.
enum type {
    BOOL = 16,
    INT8 = 20,
    INT2,
    INT4 = 23,
    TEXT = 25,
    FLOAT4 = 700,
    FLOAT8,
    NUMERIC = 1700
};

struct postgres_db {
    struct db db;
    PGconn *connection; // while it has borrowed one
    bool is_spoilt, is_migrating;
    char url[];
};

static struct postgres_db *own(struct db *db)
{
    return (struct postgres_db *)db;
}

static struct error *refusal(struct postgres_db *db, const PGresult *result)
{
    const char *state = PQ(resultErrorField, result, PG_DIAG_SQLSTATE);
    const char *why = PQ(resultErrorField, result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !why)
        return postgres_lost(db->connection);
    db->db.has_conflict = STARTS_WITH(state, "40001", "40P01", "0A000");
    db->is_spoilt |= starts_with(state, "25006"); // it has become a standby
    db->is_spoilt |= starts_with(state, "0A000"); // a migration has outdated a prepared statement
    if (starts_with(state, "23"))
        return error_new(ERROR_UNSUPPORTED, "that conflicts with what is stored (%s)", why);
    if (STARTS_WITH(state, "08", "25", "40", "53", "55", "57", "58"))
        return error_new(ERROR_BUSY, "PostgreSQL cannot serve now: %s; try again", why);
    return error_new(ERROR_FAILED, "the database refused a statement: %s%s", why,
                     starts_with(state, "42501") ? "; make the user the database's owner" : "");
}

static json_t *cell_value(const PGresult *result, int row, int column)
{
    const char *text = PQ(getvalue, result, row, column);
    Oid type = PQ(ftype, result, column);
    if (PQ(getisnull, result, row, column))
        return json_null();
    if (type == BOOL)
        return json_integer(*text == 't');
    if (type == FLOAT4 || type == FLOAT8 || (type == NUMERIC && strchr(text, '.')))
        return json_real(strtod(text, NULL));
    if (type == INT2 || type == INT4 || type == INT8 || type == NUMERIC)
        return json_integer(strtoll(text, NULL, 10));
    return json_string_nocheck(text); // the connection's encoding is UTF-8
}

static struct error *append_rows(const PGresult *result, json_t *rows)
{
    struct error *error = NULL;
    for (int i = 0; rows && i < PQ(ntuples, result) && !error; i++) {
        json_t *row = json_object();
        error = json_array_append_new(rows, row) ? error_no_memory() : NULL;
        for (int column = 0; column < PQ(nfields, result) && !error; column++)
            error = row_set(row, PQ(fname, result, column), cell_value(result, i, column));
    }
    return error;
}

static PGresult *run(PGconn *connection, const char *sql, const json_t *parameters,
                     int64_t patience)
{
    if (!parameters)
        return PQ(sendQuery, connection, sql) ? postgres_await(connection, patience) : NULL;
    Oid types[MOST_PARAMETERS];
    const char *values[MOST_PARAMETERS];
    char numbers[MOST_PARAMETERS][32];
    int count = MIN(json_array_size(parameters), MOST_PARAMETERS);
    for (int i = 0; i < count; i++) {
        json_t *value = json_array_get(parameters, i);
        types[i] = json_is_integer(value) ? INT8 : json_is_real(value) ? FLOAT8 : TEXT;
        values[i] = types[i] == TEXT ? json_string_value(value) : numbers[i];
        if (types[i] == INT8)
            snprintf(numbers[i], sizeof(*numbers), "%lld", json_integer_value(value));
        else if (types[i] == FLOAT8)
            snprintf(numbers[i], sizeof(*numbers), "%.17g", json_real_value(value));
    }

    // Planning costs more than running. The empty name lasts for one statement.
    char name[20];
    json_t *prepared = postgres_prepared(connection);
    snprintf(name, sizeof(name), "%" PRIx64,
             XXH3_64bits_withSeed(sql, strlen(sql), XXH3_64bits(types, count * sizeof(*types))));
    if (!json_object_get(prepared, name)) {
        if (json_object_size(prepared) == MOST_PREPARED ||
            json_object_set_new(prepared, name, json_true()))
            *name = '\0';
        PGresult *result = PQ(sendPrepare, connection, name, sql, count, types)
                               ? postgres_await(connection, patience)
                               : NULL;
        if (PQ(resultStatus, result) != PGRES_COMMAND_OK) {
            json_object_del(prepared, name);
            return result;
        }
        PQ(clear, result);
    }
    return PQ(sendQueryPrepared, connection, name, count, values, NULL, NULL, 0)
               ? postgres_await(connection, patience)
               : NULL;
}

static struct error *ask(struct postgres_db *db, struct statement *statement)
{
    SCOPED(buffer) struct buffer sql = {0};
    postgres_translate(statement, &sql);
    const char *text = buffer_string(&sql);
    if (sql.failed)
        return error_no_memory();
    int64_t patience = db->is_migrating ? MIGRATION_PATIENCE : store_patience() * SECOND;
    PGresult *result = run(db->connection, text, statement->parameters, patience);
    db->is_spoilt |= !result;
    if (!result)
        return postgres_lost(db->connection);
    bool failed = PQ(resultStatus, result) == PGRES_FATAL_ERROR;
    struct error *error = failed ? refusal(db, result) : append_rows(result, statement->rows);
    statement->changed = strtoll(PQ(cmdTuples, result), NULL, 10);
    PQ(clear, result);
    return error;
}

static struct error *give_back(struct postgres_db *db, struct error *error)
{
    postgres_give_back(TAKE(db->connection), db->is_spoilt);
    db->is_spoilt = db->is_migrating = false;
    return error;
}

static struct error *execute(struct db *db, struct statement *statement)
{
    if (db->is_in_transaction)
        return ask(own(db), statement);
    return postgres_borrow(own(db)->url, &own(db)->connection)
               ?: give_back(own(db), ask(own(db), statement));
}

static struct error *begin(struct db *db, enum transaction_kind kind)
{
    // LOCK, unlike a function, waits before the transaction's snapshot is taken.
    static const char *const beginnings[] = {
        [TRANSACTION_SHARED] =
            "BEGIN ISOLATION LEVEL SERIALIZABLE; LOCK schema_versions IN ROW SHARE MODE",
        [TRANSACTION_ALONE] =
            "BEGIN ISOLATION LEVEL SERIALIZABLE; LOCK schema_versions IN EXCLUSIVE MODE",
        [TRANSACTION_MIGRATION] = ("BEGIN; SET LOCAL statement_timeout = 0;"
                                   "SELECT pg_advisory_xact_lock(hashtext('gputap schema'))"),
    };
    struct error *error = postgres_borrow(own(db)->url, &own(db)->connection);
    if (error)
        return error;
    own(db)->is_migrating = kind == TRANSACTION_MIGRATION;
    error = ask(own(db), &(struct statement){.sql = beginnings[kind]});
    return error ? give_back(own(db), error) : NULL;
}

static struct error *commit(struct db *db)
{
    return give_back(own(db), ask(own(db), &(struct statement){.sql = "COMMIT"}));
}

static void roll_back(struct db *db)
{
    struct statement statement = {.sql = "ROLLBACK"};
    error_free(give_back(own(db), own(db)->is_spoilt ? NULL : ask(own(db), &statement)));
}

static void close_database(struct db *db)
{
    free(db);
}

static struct error *open_database(const char *url, struct db **out)
{
    struct error *error = postgres_check_url(url);
    if (error)
        return error;
    struct postgres_db *db = calloc(1, sizeof(*db) + strlen(url) + 1);
    if (!db)
        return error_no_memory();
    db->db.driver = &postgres_driver;
    memcpy(db->url, url, strlen(url) + 1);
    *out = &db->db;
    return NULL;
}

const struct db_driver postgres_driver = {
    .open = open_database,
    .close = close_database,
    .execute = execute,
    .begin = begin,
    .commit = commit,
    .roll_back = roll_back,
    .size_sql = "SELECT pg_database_size(current_database()) AS bytes",
};
