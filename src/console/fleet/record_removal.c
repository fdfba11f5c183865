// Cancelling and deleting records.
#include "console/fleet/fleet.h"

// A part or a report that was on its way at the deletion has landed by then.
#define LEASES_BEFORE_SWEEP 5

struct removal {
    const char *id;
    const char *reason; // of a cancellation
    json_int_t sweep_us;
    json_t *nodes; // that had open tasks
};

static void scoped_removal(struct removal *removal)
{
    json_decref(removal->nodes);
}

static struct error *cancel_tasks(struct db *db, struct removal *removal)
{
    SCOPED(json_t) json_t *tasks = NULL;
    struct error *error = db_rows(db, &tasks,
                                  "UPDATE tasks SET status = 'cancelled', is_open = 0"
                                  " WHERE record = $1 AND is_open = 1 RETURNING node",
                                  "s", removal->id);
    json_array_clear(removal->nodes);
    size_t i;
    json_t *task;
    json_array_foreach (tasks, i, task)
        json_array_append(removal->nodes, json_object_get(task, "node"));
    return error || !json_array_size(tasks) ? error : wakeup_store(db, removal->nodes);
}

static struct error *cancel_record(struct db *db, void *context)
{
    struct removal *removal = context;
    int64_t changed = 0;
    struct error *error =
        cancel_tasks(db, removal)
            ?: db_run(db, &changed,
                      "UPDATE records SET status = 'cancelled', reason = $2, finished_us = $3"
                      " WHERE id = $1 AND status IN ('collecting', 'analyzing')",
                      "ssI", removal->id, removal->reason, db_now());
    if (error || changed)
        return error;
    return error_new(ERROR_UNSUPPORTED,
                     "that record has ended already; delete it if it is unwanted");
}

struct error *handle_record_cancel(struct call *call)
{
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(json_t) json_t *reason = json_sprintf("cancelled by %s", call->caller.name);
    SCOPED(removal)
    struct removal removal = {call->ids[0], json_string_value(reason), .nodes = json_array()};
    struct error *error = record_find_brief(call->db, &call->caller, call->ids[0], &record);
    if (!error && !json_has_text(record, "status", "cancelled"))
        error = db_transaction(call->db, cancel_record, &removal)
                    ?: wakeup_here(call->db, removal.nodes);
    return error ?: handle_record(call);
}

static struct error *delete_rows(struct db *db, void *context)
{
    static const char *const deletions[] = {
        "DELETE FROM task_parts WHERE task IN (SELECT id FROM tasks WHERE record = $1)",
        "DELETE FROM tasks WHERE record = $1",
        "DELETE FROM record_namespaces WHERE record = $1",
        "DELETE FROM records WHERE id = $1",
    };
    struct removal *removal = context;
    struct error *error = cancel_tasks(db, removal);
    for (size_t i = 0; !error && i < COUNT_OF(deletions); i++)
        error = db_run(db, NULL, deletions[i], "s", removal->id);
    return error
               ?: db_run(db, NULL,
                         "INSERT INTO deleted_records (id, sweep_us) VALUES ($1, $2)"
                         " ON CONFLICT DO NOTHING",
                         "sI", removal->id, removal->sweep_us);
}

static struct error *delete_blobs(struct console *console, const char *id)
{
    char folder[BLOB_KEY_SIZE];
    snprintf(folder, sizeof(folder), RECORD_FOLDER, id);
    return blobs_delete(console->blobs, folder);
}

struct error *record_delete(struct console *console, struct db *db, const char *id)
{
    SCOPED(removal)
    struct removal removal = {
        .id = id,
        .sweep_us = db_now() + LEASES_BEFORE_SWEEP * lease_us(console),
        .nodes = json_array(),
    };
    struct error *error =
        db_transaction(db, delete_rows, &removal) ?: wakeup_here(db, removal.nodes);
    if (!error)
        error_free(delete_blobs(console, id)); // the sweep tries again
    return error;
}

struct error *handle_record_delete(struct call *call)
{
    SCOPED(json_t) json_t *record = NULL;
    return record_find_brief(call->db, &call->caller, call->ids[0], &record)
               ?: record_delete(call->console, call->db, call->ids[0]);
}

struct error *deleted_records_sweep(struct console *console, struct db *db)
{
    SCOPED(json_t) json_t *rows = NULL;
    struct error *error = db_rows(
        db, &rows, "SELECT id FROM deleted_records WHERE sweep_us < $1 LIMIT 100", "I", db_now());
    for (size_t i = 0; !error && i < json_array_size(rows); i++) {
        const char *id = json_text(json_array_get(rows, i), "id");
        error = delete_blobs(console, id)
                    ?: db_run(db, NULL, "DELETE FROM deleted_records WHERE id = $1", "s", id);
    }
    return error;
}
