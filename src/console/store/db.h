// The console's database: SQLite or PostgreSQL, behind one dialect of SQL.
// Parameters are $1, $2 and so on. `types` is a json_pack format without its brackets, such as "sI"
// or "s?I": a text, NULL, a json_int_t, a real; an object or array ("O") goes in as its JSON text.
// Columns are TEXT, BIGINT or DOUBLE PRECISION. One whose name ends in _json comes back parsed,
// under its name without that ending. ERROR_BUSY means that the database cannot be reached now.
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/** One connection, for one thread at a time. It reconnects by itself. */
struct db;

/** `location` is a postgres:// URL, or the path of an SQLite file. */
struct error *db_open(const char *location, struct db **out);

/** Accepts NULL. */
void db_close(struct db *db);
DEFINE_SCOPED(db, db_close)

/** Brings the schema up to date. Replicas may do so at once. */
struct error *db_migrate(struct db *db);

/** *rows is an array of objects, which the caller owns. RETURNING works too. */
struct error *db_rows(struct db *db, json_t **rows, const char *sql, const char *types, ...);

/** The first row, or NULL if there is none. */
struct error *db_row(struct db *db, json_t **row, const char *sql, const char *types, ...);

/** `changed` may be NULL. */
struct error *db_run(struct db *db, int64_t *changed, const char *sql, const char *types, ...);

/** Commits unless `work` fails. After a conflict it is run again, so it must change nothing else.
 */
struct error *db_transaction(struct db *db, struct error *(*work)(struct db *db, void *context),
                             void *context);

#define ID_SIZE 24

/** Unique among replicas, and later ones sort after earlier ones. */
void db_new_id(char id[ID_SIZE]);

/** When it was made, as by db_now. 0 if it is no such id. */
json_int_t db_id_time(const char *id);

/** Microseconds since 1970. */
json_int_t db_now(void);
