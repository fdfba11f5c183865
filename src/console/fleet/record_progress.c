// A record's way from `collecting` through `analyzing` to its end. Each step is guarded by the
// revision, so that a late result is never overlooked.
#include "console/fleet/fleet.h"

#define MOST_CLAIMS 3
#define MOST_SETBACKS 60 // each with a second more of rest, so half an hour in all

/** Why some nodes, or all, have no result. NULL if all have. */
static json_t *explain_failures(const json_t *failed, json_int_t node_count)
{
    const json_t *first = json_array_get(failed, 0);
    if (!first)
        return NULL;
    const char *node = json_text(first, "node"), *reason = json_text(first, "reason");
    if (node_count == 0)
        return json_string(reason);
    if (node_count == 1)
        return json_sprintf("%s: %s", node, reason);
    return json_sprintf("%zu of %lld nodes failed. %s: %s", json_array_size(failed), node_count,
                        node, reason);
}

static struct error *read_failures(struct db *db, const json_t *record, json_t **reason)
{
    SCOPED(json_t) json_t *failed = NULL;
    struct error *error = db_rows(db, &failed,
                                  "SELECT node, reason FROM tasks WHERE record = $1 AND"
                                  " status = 'failed' AND type <> 'fallback' ORDER BY ordinal",
                                  "s", json_text(record, "id"));
    *reason = explain_failures(failed, json_whole(record, "node_count"));
    return error;
}

struct error *record_settle(struct db *db, const char *id)
{
    SCOPED(json_t) json_t *record = NULL;
    struct error *error =
        db_row(db, &record,
               "SELECT id, revision, node_count, (SELECT COUNT(*) FROM tasks WHERE record = $1"
               " AND status = 'completed') AS files FROM records WHERE id = $1 AND"
               " status = 'collecting' AND NOT EXISTS (SELECT 1 FROM tasks WHERE record = $1 AND"
               " is_open = 1)",
               "s", id);
    if (error || !record)
        return error;
    SCOPED(json_t) json_t *reason = NULL;
    bool has_files = json_whole(record, "files");
    return read_failures(db, record, &reason)
               ?: db_run(db, NULL,
                         "UPDATE records SET status = $3, reason = $4,"
                         " finished_us = NULLIF($5, CAST(0 AS BIGINT))"
                         " WHERE id = $1 AND revision = $2 AND status = 'collecting'",
                         "sIss?I", id, json_whole(record, "revision"),
                         has_files ? "analyzing" : "collection_failed", json_string_value(reason),
                         has_files ? 0 : db_now());
}

struct error *record_reopen(struct db *db, const char *id)
{
    return db_run(db, NULL,
                  "UPDATE records SET status = 'collecting', revision = revision + 1, claims = 0,"
                  " claimed_us = 0, setbacks = 0, finished_us = NULL, reason = NULL"
                  " WHERE id = $1 AND status <> 'cancelled'",
                  "s", id);
}

struct error *record_claim(struct db *db, const char *kind, int64_t lease, json_t **record)
{
    *record = NULL;
    for (;;) {
        SCOPED(json_t) json_t *row = NULL;
        json_int_t now = db_now();
        struct error *error =
            db_row(db, &row,
                   "SELECT id, revision, claims FROM records WHERE status ="
                   " 'analyzing' AND claimed_us < $1 AND kind = $2 ORDER BY claimed_us, id LIMIT 1",
                   "Is", now, kind);
        if (error || !row)
            return error;
        int64_t is_ours = 0;
        if (json_whole(row, "claims") >= MOST_CLAIMS)
            error = record_finish(
                db, row,
                &(struct record_outcome){
                    .failure =
                        "the server stopped three times while it analysed this; download the "
                        "files and run gputap report on them"});
        else
            error = db_run(db, &is_ours,
                           "UPDATE records SET claimed_us = $3, claims = claims + 1"
                           " WHERE id = $1 AND status = 'analyzing' AND claimed_us < $2",
                           "sII", json_text(row, "id"), now, now + lease / MICROSECOND);
        if (error || is_ours)
            return error ?: record_find(db, NULL, json_text(row, "id"), record);
    }
}

#define IS_CLAIMED " WHERE id = $1 AND revision = $2 AND status = 'analyzing'"

struct error *record_keep_claim(struct db *db, const json_t *record, int64_t lease)
{
    return db_run(db, NULL, "UPDATE records SET claimed_us = $3, claims = claims - $4" IS_CLAIMED,
                  "sIIi", json_text(record, "id"), json_whole(record, "revision"),
                  db_now() + lease / MICROSECOND, lease == 0);
}

struct error *record_put_off(struct db *db, const json_t *record, const struct error *cause)
{
    const char *id = json_text(record, "id");
    SCOPED(json_t) json_t *row = NULL;
    struct error *error = db_row(db, &row, "SELECT setbacks FROM records WHERE id = $1", "s", id);
    if (error)
        return error;
    json_int_t setbacks = json_whole(row, "setbacks") + 1;
    if (setbacks < MOST_SETBACKS)
        return db_run(
            db, NULL,
            "UPDATE records SET claimed_us = $3, claims = claims - 1, setbacks = $4" IS_CLAIMED,
            "sIII", id, json_whole(record, "revision"),
            db_now() + setbacks * (SECOND / MICROSECOND), setbacks);
    SCOPED(buffer) struct buffer reason = {0};
    buffer_printf(&reason, "the server gave up after %d tries: %s", MOST_SETBACKS,
                  cause->is_private ? "it cannot use its database or its files; see its log"
                                    : cause->message);
    return record_finish(db, record, &(struct record_outcome){.failure = buffer_string(&reason)});
}

struct error *record_fail_node(struct db *db, const char *id, const char *node, const char *reason)
{
    // The one that counts, of the node's own result and its fallback.
    return db_run(db, NULL,
                  "UPDATE tasks SET status = 'failed', reason = $3 WHERE id = (SELECT id FROM tasks"
                  " WHERE record = $1 AND node = $2 AND status = 'completed' ORDER BY "
                  "job_has_ended, type LIMIT 1)",
                  "sss", id, node, reason);
}

struct error *record_finish(struct db *db, const json_t *record,
                            const struct record_outcome *outcome)
{
    SCOPED(json_t) json_t *failures = NULL;
    return read_failures(db, record, &failures)
               ?: db_run(db, NULL,
                         "UPDATE records SET status = $3, reason = $4, finished_us = $5,"
                         " title = COALESCE($6, title), verdict = $7, report_json = $8" IS_CLAIMED,
                         "sIss?Is?s?O?", json_text(record, "id"), json_whole(record, "revision"),
                         outcome->failure ? "collection_failed" : "completed",
                         outcome->failure ?: json_string_value(failures), db_now(), outcome->title,
                         outcome->verdict, outcome->report);
}

struct error *record_report(struct db *db, const char *id, json_t **report)
{
    SCOPED(json_t) json_t *row = NULL;
    struct error *error =
        db_row(db, &row, "SELECT report_json FROM records WHERE id = $1", "s", id);
    json_t *found = json_object_get(row, "report");
    *report = json_is_null(found) ? NULL : json_incref(found);
    return error;
}
