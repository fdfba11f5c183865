// Taking in files, from agents and from uploads. Blobs are written before the rows that name them,
// and both before the answer.
#include <errno.h>

#include "base/utf8.h"
#include "console/fleet/fleet.h"
#include "console/fleet/tasks.h"

#define TASK_COLUMNS "SELECT id, record, status, spec_json FROM tasks"
#define MOST_REASON_BYTES 2048

static struct error *find_own_task(struct call *call, json_t **task)
{
    struct error *error = db_row(call->db, task, TASK_COLUMNS " WHERE id = $1 AND node = $2", "ss",
                                 call->ids[0], call->caller.node);
    if (error || *task)
        return error;
    return error_new(ERROR_NOT_FOUND, "node '%s' has no such task; drop its result",
                     call->caller.node);
}

static struct error *find_own_upload(struct call *call, json_t **task)
{
    SCOPED(json_t) json_t *record = NULL;
    struct error *error =
        record_find_brief(call->db, &call->caller, call->ids[0], &record)
            ?: db_row(call->db, task, TASK_COLUMNS " WHERE record = $1 AND type = 'upload'", "s",
                      call->ids[0]);
    if (error)
        return error;
    if (!*task)
        return error_new(ERROR_NOT_FOUND, "that record is no upload; start one with POST uploads");
    if (!json_has_text(record, "author", call->caller.name))
        return error_new(ERROR_PERMISSION, "that upload is another's; start one of your own");
    if (json_has_text(record, "status", "cancelled"))
        return error_new(ERROR_UNSUPPORTED, "that upload was cancelled; start another");
    return NULL;
}

static bool takes_result(const json_t *task)
{
    return !json_has_text(task, "status", "completed") &&
           !json_has_text(task, "status", "cancelled");
}

static struct error *put_part(struct console *console, const char *record, const char *task,
                              uint64_t number, const void *data, size_t size)
{
    char key[BLOB_KEY_SIZE];
    snprintf(key, sizeof(key), TASK_FOLDER "/%llu", record, task, (unsigned long long)number);
    return blobs_put(console->blobs, key, data, size);
}

static struct error *take_part(struct call *call, const json_t *task, uint64_t most_bytes)
{
    const char *text = call->ids[1], *id = json_text(task, "id");
    if (!*text || strlen(text) > 9 || text[strspn(text, "0123456789")] || call->size == 0)
        return error_new(ERROR_USAGE, "that is no part; number them from 0, and send their bytes");
    uint64_t number = strtoull(text, NULL, 10);
    if (number * PART_SIZE + call->size > most_bytes)
        return call_answer(call, 413,
                           json_pack("{so}", "error",
                                     json_sprintf("the file is over its limit of %llu bytes; "
                                                  "record less, or for a shorter time",
                                                  (unsigned long long)most_bytes)));
    if (!takes_result(task))
        return NULL;
    return put_part(call->console, json_text(task, "record"), id, number, call->bytes, call->size)
               ?: db_run(
                      call->db, NULL,
                      "INSERT INTO task_parts (task, number, bytes)"
                      " SELECT id, CAST($2 AS BIGINT), CAST($3 AS BIGINT) FROM tasks WHERE id = $1"
                      " ON CONFLICT (task, number) DO UPDATE SET bytes = excluded.bytes",
                      "sII", id, (json_int_t)number, (json_int_t)call->size);
}

struct result {
    const json_t *task;
    bool has_failed;
    const char *reason; // of its failure, or why its trace is partial
    json_int_t parts, bytes;
    bool job_has_ended;
};

static struct error *measure_parts(struct db *db, const json_t *body, struct result *result)
{
    result->parts = json_whole(body, "parts");
    if (result->parts <= 0)
        return error_new(ERROR_USAGE, "'parts' is missing; say how many parts were sent");
    SCOPED(json_t) json_t *parts = NULL;
    struct error *error = db_rows(db, &parts,
                                  "SELECT number, bytes FROM task_parts WHERE task = $1"
                                  " ORDER BY number",
                                  "s", json_text(result->task, "id"));
    for (json_int_t i = 0; !error && i < result->parts; i++) {
        const json_t *part = json_array_get(parts, i);
        if (!part || json_whole(part, "number") != i)
            error = error_new(ERROR_UNSUPPORTED, "part %lld has not come; send it, then finish", i);
        else if (i + 1 < result->parts && json_whole(part, "bytes") != PART_SIZE)
            error = error_new(ERROR_USAGE, "part %lld is short; all but the last have %d bytes", i,
                              PART_SIZE);
        result->bytes += json_whole(part, "bytes");
    }
    return error;
}

#define STORE_RESULT                                                                               \
    "UPDATE tasks SET status = $2, is_open = 0, reason = $3, parts = NULLIF($4, CAST(0 AS "        \
    "BIGINT)),"                                                                                    \
    " bytes = NULLIF($5, CAST(0 AS BIGINT)), job_has_ended = $6"                                   \
    " WHERE id = $1 AND "

static struct error *update_task(struct db *db, const char *sql, const struct result *result,
                                 int64_t *changed)
{
    return db_run(db, changed, sql, "sss?IIi", json_text(result->task, "id"),
                  result->has_failed ? "failed" : "completed", result->reason, result->parts,
                  result->bytes, result->job_has_ended);
}

static struct error *store_late(struct db *db, void *context)
{
    const struct result *result = context;
    int64_t changed = 0;
    struct error *error =
        update_task(db, STORE_RESULT "status = 'failed' AND ($2 = 'completed' OR reason <> $3)",
                    result, &changed);
    return error || !changed ? error : record_reopen(db, json_text(result->task, "record"));
}

static struct error *store_result(struct db *db, struct result *result)
{
    int64_t changed = 0;
    struct error *error = update_task(db, STORE_RESULT "is_open = 1", result, &changed);
    if (!error && !changed)
        error = db_transaction(db, store_late, result);
    return error ?: record_settle(db, json_text(result->task, "record"));
}

struct error *handle_task_part(struct call *call)
{
    SCOPED(json_t) json_t *task = NULL;
    return find_own_task(call, &task)
               ?: take_part(call, task, call->console->options.most_file_bytes);
}

struct error *handle_task_result(struct call *call)
{
    SCOPED(json_t) json_t *task = NULL;
    struct error *error = find_own_task(call, &task);
    if (error || !takes_result(task))
        return error;
    struct result result = {
        .task = task,
        .has_failed = json_has_text(call->body, "status", "failed"),
        .job_has_ended = json_is_true(json_object_get(call->body, "job_has_ended")),
    };
    if (!result.has_failed && !json_has_text(call->body, "status", "completed"))
        return error_new(ERROR_USAGE, "unknown status; a result is completed or failed");
    SCOPED(buffer) struct buffer reason = {0};
    utf8_append_repaired(&reason, json_text(call->body, "reason") ?: "", MOST_REASON_BYTES);
    if (*buffer_string(&reason) || result.has_failed)
        result.reason =
            *buffer_string(&reason) ? buffer_string(&reason) : "its agent gave no reason";
    if (!result.has_failed)
        error = measure_parts(call->db, call->body, &result);
    return error ?: store_result(call->db, &result);
}

static json_int_t announced_bytes(const json_t *upload)
{
    return json_whole(json_object_get(upload, "spec"), "bytes");
}

struct error *handle_upload_part(struct call *call)
{
    SCOPED(json_t) json_t *task = NULL;
    struct error *error = find_own_upload(call, &task);
    if (!error && !takes_result(task))
        error = error_new(ERROR_UNSUPPORTED, "that upload is finished; start another");
    return error
               ?: take_part(call, task, announced_bytes(task))
               ?: db_run(call->db, NULL, "UPDATE tasks SET lease_us = $2 WHERE id = $1", "sI",
                         json_text(task, "id"),
                         db_now() + LEASES_BETWEEN_UPLOAD_PARTS * lease_us(call->console));
}

struct error *handle_upload_finish(struct call *call)
{
    SCOPED(json_t) json_t *task = NULL;
    struct error *error = find_own_upload(call, &task);
    if (error)
        return error;
    struct result result = {.task = task};
    error = measure_parts(call->db, call->body, &result);
    if (!error && result.bytes != announced_bytes(task))
        error =
            error_new(ERROR_UNSUPPORTED, "%lld of %lld bytes have come; send the rest, then finish",
                      result.bytes, announced_bytes(task));
    return error ?: store_result(call->db, &result) ?: handle_record(call);
}

struct fallback {
    char id[ID_SIZE];
    const char *record, *node;
    json_int_t parts, bytes;
};

/** Lists a node that was not known to be a part of the target when the record began. */
static struct error *admit_latecomer(struct db *db, const struct fallback *fallback)
{
    SCOPED(json_t) json_t *record = NULL;
    struct error *error = db_row(db, &record,
                                 "UPDATE records SET node_count = node_count + 1 WHERE id = $1"
                                 " AND NOT EXISTS (SELECT 1 FROM tasks WHERE record = $1 AND"
                                 " node = $2) RETURNING node_count, parameters_json",
                                 "ss", fallback->record, fallback->node);
    if (error || !record)
        return error;
    struct new_tasks tasks = {"diagnose", .first_ordinal = json_whole(record, "node_count") - 1};
    error = new_tasks_add(&tasks, fallback->node, NULL,
                          "it came late, so only what it saw at the stall is here",
                          json_object_get(record, "parameters"))
                ?: new_tasks_store(db, fallback->record, &tasks);
    json_decref(tasks.rows);
    return error;
}

static struct error *store_fallback(struct db *db, void *context)
{
    const struct fallback *fallback = context;
    int64_t added = 0;
    struct error *error =
        admit_latecomer(db, fallback)
            ?: db_run(
                   db, &added,
                   "INSERT INTO tasks (id, record, ordinal, node, type, status, is_open, start_us,"
                   " lease_us, deadline_us, file, parts, bytes, spec_json)"
                   " SELECT $1, record, ordinal, node, 'fallback', 'completed', 0, start_us, 0, 0, "
                   "file,"
                   " CAST($4 AS BIGINT), CAST($5 AS BIGINT), '{}' FROM tasks"
                   " WHERE record = $2 AND node = $3 AND type <> 'fallback' AND (status <> "
                   "'completed' OR job_has_ended = 1)"
                   " ON CONFLICT DO NOTHING",
                   "sssII", fallback->id, fallback->record, fallback->node, fallback->parts,
                   fallback->bytes);
    return error || !added ? error : record_reopen(db, fallback->record);
}

struct error *record_add_fallback(struct console *console, struct db *db, const char *id,
                                  const char *node, const void *data, size_t size)
{
    struct fallback fallback = {.record = id, .node = node, .bytes = size};
    db_new_id(fallback.id);
    SCOPED(json_t) json_t *record = NULL;
    struct error *error = record_find_brief(db, NULL, id, &record);
    for (size_t done = 0; !error && done < size; done += PART_SIZE)
        error = put_part(console, id, fallback.id, fallback.parts++, (const char *)data + done,
                         MIN(size - done, PART_SIZE));
    if (error || size == 0)
        return error;
    return db_transaction(db, store_fallback, &fallback) ?: record_settle(db, id);
}
