// Records as callers see them.
#include "console/fleet/fleet.h"
#include "console/fleet/tasks.h"

#define RECORD_COLUMNS                                                                             \
    "SELECT id, kind, status, created_us, finished_us, author, parameters_json, namespaces_json,"  \
    " node_count, revision, claims, reason, title, verdict, notes_json"
#define SHARE_COLUMNS                                                                              \
    "SELECT record, node, type, status, reason, file, bytes, job_has_ended FROM tasks"

// $1 is "" or the caller's namespaces as ",one,another,", and all of the record's must be there.
#define IS_VISIBLE                                                                                 \
    "($1 = '' OR namespaces_json <> '[]' AND NOT EXISTS (SELECT 1 FROM record_namespaces"          \
    " WHERE record = records.id AND replace($1, ',' || namespace || ',', '') = $1))"
#define PAGE                                                                                       \
    " FROM records WHERE " IS_VISIBLE " AND ($2 = '' OR id < $2) AND $3 IN ('', kind)"             \
    " AND $4 IN ('', status) ORDER BY id DESC LIMIT $5"
#define FIRST_SHARES                                                                               \
    SHARE_COLUMNS                                                                                  \
    " WHERE record IN (SELECT key FROM " MEMBERS_OF("$1") ") AND ordinal < 16"                     \
                                                          " ORDER BY record, ordinal, type"
#define KINDS "profile diagnosis upload"
#define STATUSES "collecting analyzing completed collection_failed cancelled"

static const char *visible_namespaces(const struct caller *caller, struct buffer *text)
{
    if (!is_limited(caller))
        return "";
    size_t i;
    json_t *namespace;
    buffer_text(text, ",");
    json_array_foreach (caller->namespaces, i, namespace)
        buffer_printf(text, "%s,", json_string_value(namespace));
    const char *list = buffer_string(text);
    return text->failed ? "," : list;
}

static void unfold_notes(json_t *record)
{
    json_object_update_missing(record, json_object_get(record, "notes"));
    json_object_del(record, "notes");
}

static struct error *no_such_record(const char *id)
{
    return error_new(ERROR_NOT_FOUND, "there is no record '%s' that you may see; list the records",
                     id);
}

struct error *record_find_brief(struct db *db, const struct caller *caller, const char *id,
                                json_t **record)
{
    SCOPED(buffer) struct buffer namespaces = {0};
    struct error *error =
        db_row(db, record, RECORD_COLUMNS " FROM records WHERE " IS_VISIBLE " AND id = $2", "ss",
               visible_namespaces(caller, &namespaces), id);
    if (error || !*record)
        return error ?: no_such_record(id);
    unfold_notes(*record);
    return NULL;
}

static bool is_completed(const json_t *task)
{
    return json_has_text(task, "status", "completed");
}

static bool is_fallback(const json_t *task)
{
    return json_has_text(task, "type", "fallback");
}

/** Of a node's result and its fallback, which comes right after it, only one counts. */
static bool is_superseded(const json_t *tasks, size_t index)
{
    const json_t *task = json_array_get(tasks, index), *next = json_array_get(tasks, index + 1);
    if (!is_fallback(task))
        return json_whole(task, "job_has_ended") && is_fallback(next) && is_completed(next);
    const json_t *own = json_array_get(tasks, index - 1);
    return is_completed(own) && !json_whole(own, "job_has_ended");
}

static bool counts(const json_t *tasks, size_t index)
{
    return is_completed(json_array_get(tasks, index)) && !is_superseded(tasks, index);
}

/** A file that the analysis rejected can still be downloaded, unless another took its name. */
static bool is_offered(const json_t *tasks, size_t index)
{
    const json_t *task = json_array_get(tasks, index), *next = json_array_get(tasks, index + 1);
    if (is_completed(task) || !json_whole(task, "bytes"))
        return counts(tasks, index);
    return !is_fallback(task) && !(is_fallback(next) && is_completed(next));
}

/** `records` has them by id. */
static void add_shares(json_t *records, const json_t *tasks)
{
    const char *id;
    json_t *record, *task;
    json_object_foreach (records, id, record)
        json_object_update_new(record, json_pack("{s[] s[]}", "nodes", "files"));
    size_t i;
    json_array_foreach (tasks, i, task) {
        record = json_object_get(records, json_text(task, "record"));
        json_t *bytes = json_object_get(task, "bytes");
        if (is_completed(task) && is_superseded(tasks, i))
            json_object_set_new(
                task, "reason",
                json_string("the job had ended; its stacks are those of its stall"));
        if (!is_fallback(task) && !json_has_text(task, "type", "upload"))
            json_array_append_new(json_object_get(record, "nodes"),
                                  json_pack("{sO sO sO sO}", "name", json_object_get(task, "node"),
                                            "status", json_object_get(task, "status"), "reason",
                                            json_object_get(task, "reason"), "bytes", bytes));
        if (is_offered(tasks, i))
            json_array_append_new(
                json_object_get(record, "files"),
                json_pack("{sO sO}", "name", json_object_get(task, "file"), "bytes", bytes));
    }
}

struct error *record_find(struct db *db, const struct caller *caller, const char *id,
                          json_t **record)
{
    SCOPED(json_t) json_t *found = NULL;
    SCOPED(json_t) json_t *tasks = NULL;
    struct error *error =
        record_find_brief(db, caller, id, &found)
            ?: db_rows(db, &tasks, SHARE_COLUMNS " WHERE record = $1 ORDER BY ordinal, type", "s",
                       id);
    if (error)
        return error;
    SCOPED(json_t) json_t *by_id = json_pack("{sO}", id, found);
    add_shares(by_id, tasks);
    *record = TAKE(found);
    return NULL;
}

struct error *handle_record(struct call *call)
{
    json_t *record = NULL;
    return record_find(call->db, &call->caller, call->ids[0], &record)
               ?: call_answer(call, 200, record);
}

struct error *handle_records(struct call *call)
{
    SCOPED(buffer) struct buffer text = {0};
    const char *namespaces = visible_namespaces(&call->caller, &text);
    const char *before = request_text(call->query, "before") ?: "";
    const char *kind = "", *status = "";
    int64_t limit = 50;
    SCOPED(json_t) json_t *records = NULL;
    struct error *error = request_integer(call->query, "limit", 1, 1000, &limit)
                              ?: query_choice(call, "kind", KINDS, &kind)
                              ?: query_choice(call, "status", STATUSES, &status);
    if (!error)
        error = db_rows(call->db, &records, RECORD_COLUMNS PAGE, "ssssI", namespaces, before, kind,
                        status, (json_int_t)limit);
    SCOPED(json_t) json_t *by_id = json_object();
    SCOPED(json_t) json_t *ids = json_object();
    SCOPED(json_t) json_t *shares = NULL;
    size_t i;
    json_t *record;
    json_array_foreach (records, i, record) {
        unfold_notes(record);
        json_object_set(by_id, json_text(record, "id"), record);
        json_object_set_new(ids, json_text(record, "id"), json_true());
    }
    if (!error)
        error = db_rows(call->db, &shares, FIRST_SHARES, "O", ids);
    if (error)
        return error;
    add_shares(by_id, shares);
    return call_answer(call, 200, TAKE(records));
}

static struct error *list_files(struct db *db, const char *id,
                                bool (*is_wanted)(const json_t *tasks, size_t index),
                                json_t **files)
{
    SCOPED(json_t) json_t *tasks = NULL;
    struct error *error =
        db_rows(db, &tasks,
                "SELECT id, node, type, status, file AS name, parts, bytes, job_has_ended"
                " FROM tasks WHERE record = $1 ORDER BY ordinal, type",
                "s", id);
    if (error)
        return error;
    SCOPED(json_t) json_t *found = json_array();
    size_t i;
    json_t *task;
    json_array_foreach (tasks, i, task)
        if (is_wanted(tasks, i) &&
            (json_object_set_new(task, "key",
                                 json_sprintf(TASK_FOLDER, id, json_text(task, "id"))) ||
             json_array_append(found, task)))
            return error_no_memory();
    *files = TAKE(found);
    return NULL;
}

struct error *record_files(struct db *db, const char *id, json_t **files)
{
    return list_files(db, id, counts, files);
}

struct error *record_downloads(struct db *db, const char *id, json_t **files)
{
    return list_files(db, id, is_offered, files);
}

struct error *record_annotate(struct db *db, const char *id, json_t *notes)
{
    return db_run(db, NULL, "UPDATE records SET notes_json = $2 WHERE id = $1", "sO", id, notes);
}
