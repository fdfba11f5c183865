// What each kind of database implements for db.c.
#pragma once

#include <stdbool.h>

#include "console/store/db.h"

struct statement {
    const char *sql;
    const json_t *parameters; // of nulls, integers, reals and strings; NULL makes `sql` a script
    json_t *rows;             // to append to; may be NULL
    int64_t changed;
};

enum transaction_kind {
    TRANSACTION_SHARED, // may run beside others, and fail with a conflict
    TRANSACTION_ALONE,
    TRANSACTION_MIGRATION,
};

struct db {
    const struct db_driver *driver;
    bool is_in_transaction;
    bool has_conflict; // the last failure was one, so that trying again may help
    bool is_doomed;    // a statement of this transaction failed
};

struct db_driver {
    struct error *(*open)(const char *location, struct db **out);
    void (*close)(struct db *db);
    struct error *(*execute)(struct db *db, struct statement *statement);
    struct error *(*begin)(struct db *db, enum transaction_kind kind);
    /** The transaction is over, whatever it returns. */
    struct error *(*commit)(struct db *db);
    void (*roll_back)(struct db *db);
    const char *size_sql; // gives `bytes`
};

extern const struct db_driver sqlite_driver, postgres_driver;

/** Takes over the value, which is NULL for want of memory. */
struct error *row_set(json_t *row, const char *column, json_t *value);

/** Statements without parameters. */
struct error *db_script(struct db *db, const char *sql);

struct error *db_transaction_of_kind(struct db *db, enum transaction_kind kind,
                                     struct error *(*work)(struct db *db, void *context),
                                     void *context);
