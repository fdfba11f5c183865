#include "console/store/retention.h"

#include "base/clock.h"
#include "console/access/tokens.h"
#include "console/fleet/records.h"
#include "console/store/blobs_driver.h"

// Each statement is short, so that no request waits long for the database.
#define SOME_OF(table, key, condition)                                                             \
    "DELETE FROM " table " WHERE " key " IN (SELECT " key " FROM " table " WHERE " condition       \
    " LIMIT 1000)"

static struct error *delete_all(struct db *db, const char *sql, json_int_t before_us)
{
    struct error *error = NULL;
    for (int64_t changed = 1; changed && !error;)
        error = db_run(db, &changed, sql, "I", before_us);
    return error;
}

static struct error *expire_records(struct console *console, struct db *db, json_int_t before_us)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = db_rows(db, &rows,
                                  "SELECT id FROM records WHERE finished_us < $1"
                                  " AND status NOT IN ('collecting', 'analyzing') LIMIT 1000",
                                  "I", before_us);
    for (size_t i = 0; !error && i < json_array_size(rows); i++)
        error = record_delete(console, db, json_text(json_array_get(rows, i), "id"));
    return error;
}

static struct error *expire_stalls(struct console *console, struct db *db, json_int_t before_us)
{
    (void)console;
    return delete_all(db, SOME_OF("stalls", "record", "created_us < $1 AND tend_us IS NULL"),
                      before_us)
               ?: delete_all(db,
                             SOME_OF("stall_reports", "record",
                                     "received_us < $1 AND NOT EXISTS (SELECT 1 FROM stalls"
                                     " WHERE stalls.record = stall_reports.record)"),
                             before_us)
               ?: delete_all(db,
                             SOME_OF("webhooks", "record", "created_us < $1 AND status <> 'pending'"),
                             before_us);
}

/** Its token goes too, or nothing could join under its name. What an admin wrote would be lost. */
static struct error *forget_nodes(struct db *db, void *before_us)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = db_rows(
        db, &rows,
        SOME_OF("nodes", "name",
                "offline_us < $1 AND joined_us < $1 AND admin_labels = '{}'") " RETURNING name",
        "I", *(json_int_t *)before_us);
    for (size_t i = 0; !error && i < json_array_size(rows); i++)
        error = token_revoke_of_agent(db, json_text(json_array_get(rows, i), "name"));
    return error;
}

static struct error *expire_nodes(struct console *console, struct db *db, json_int_t before_us)
{
    (void)console;
    return db_transaction(db, forget_nodes, &before_us);
}

/** A token from a file would come back at the next start, if its revocation were forgotten. */
static struct error *expire_audit(struct console *console, struct db *db, json_int_t before_us)
{
    (void)console;
    return delete_all(db, SOME_OF("audit", "id", "time_us < $1"), before_us)
               ?: delete_all(db, SOME_OF("tokens", "id", "revoked_us < $1 AND is_from_file = 0"),
                             before_us);
}

/** Files without a record, as after the database was restored from a backup. */
static struct error *expire_strays(struct console *console, struct db *db, json_int_t before_us)
{
    SCOPED(json_t) json_t *ids = json_array();
    struct error *error = ids ? blobs_list(console->blobs, "records", ids) : error_no_memory();
    for (size_t i = 0; !error && i < json_array_size(ids); i++) {
        const char *id = json_string_value(json_array_get(ids, i));
        json_int_t made_us = db_id_time(id);
        if (!made_us || made_us >= before_us)
            continue;
        char folder[BLOB_KEY_SIZE];
        snprintf(folder, sizeof(folder), RECORD_FOLDER, id);
        SCOPED(json_t) json_t *record = NULL;
        error = db_row(db, &record, "SELECT id FROM records WHERE id = $1", "s", id)
                    ?: record ? NULL
                              : blobs_delete(console->blobs, folder);
    }
    return error;
}

struct sweep {
    const char *name;
    int64_t retention, period;
    struct error *(*expire)(struct console *console, struct db *db, json_int_t before_us);
};

/** A turn that is due later than a period from now was set under a longer retention. */
static struct error *take_turn(struct console *console, struct db *db, const struct sweep *sweep)
{
    json_int_t now = db_now(), period = MIN(sweep->period, sweep->retention / 10) / MICROSECOND;
    int64_t is_ours = 0;
    struct error *error = db_run(db, &is_ours,
                                 "INSERT INTO sweeps (name, due_us) VALUES ($1, $2)"
                                 " ON CONFLICT (name) DO UPDATE SET due_us = $2"
                                 " WHERE sweeps.due_us <= $3 OR sweeps.due_us > $4",
                                 "sIII", sweep->name, now + period, now, now + 2 * period);
    if (error || !is_ours)
        return error;
    return sweep->expire(console, db, now - sweep->retention / MICROSECOND);
}

struct error *retention_sweep(struct console *console, struct db *db)
{
    int64_t retention = console->options.retention;
    const struct sweep sweeps[] = {
        {"records", retention, MINUTE, expire_records},
        {"stalls", retention, MINUTE, expire_stalls},
        {"nodes", retention, MINUTE, expire_nodes},
        {"audit", console->options.audit_retention, MINUTE, expire_audit},
        {"strays", retention, DAY, expire_strays},
    };
    struct error *error = NULL;
    for (size_t i = 0; i < COUNT_OF(sweeps) && !error; i++)
        if (sweeps[i].retention)
            error = take_turn(console, db, &sweeps[i]);
    return error;
}
