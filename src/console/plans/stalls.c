// From the nodes' reports of a stall to one diagnosis, its webhook and its pods' exit reasons.
// Every step may be repeated: an agent sends its report until all of them have been taken.
#include "console/plans/stalls.h"
#include "base/json_count.h"

#include "base/clock.h"
#include "console/fleet/records.h"
#include "console/fleet/targets.h"
#include "console/plans/handlers.h"
#include "console/plans/stalled_job.h"
#include "console/plans/webhook.h"

#define US(time) ((json_int_t)((time) / MICROSECOND))
#define WAIT_FOR_VERDICT (20 * SECOND) // a node that has died must not hold up the webhook
#define WAIT_FOR_ENDINGS (3600 * SECOND)
#define MOST_PER_HOUR 60 // that one node may begin
#define MOST_REPORT_VALUES 100000
#define MOST_REPORTS_SHOWN 16

#define STALL                                                                                      \
    "SELECT record, node, created_us, report_json, members_json, ended_json, is_announced "        \
    "FROM stalls"

struct arrival {
    const char *node, *key;
    json_t *report, *members;
    char id[ID_SIZE];
};

static struct error *add_stall(struct db *db, struct arrival *arrival)
{
    SCOPED(json_t) json_t *recent = NULL;
    struct error *error = db_row(
        db, &recent, "SELECT COUNT(*) AS total FROM stalls WHERE node = $1 AND created_us > $2",
        "sI", arrival->node, db_now() - US(HOUR));
    if (error)
        return error;
    if (json_whole(recent, "total") >= MOST_PER_HOUR)
        return error_new(ERROR_USAGE,
                         "this node has begun %d diagnoses of stalls within an hour, which is the "
                         "limit; raise the configuration's silence_s or cooldown_s",
                         MOST_PER_HOUR);
    db_new_id(arrival->id);
    return db_run(db, NULL,
                  "INSERT INTO stalls (record, node, created_us, job, time_us, end_us, report_json,"
                  " members_json, tend_us) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $3)",
                  "ssIsIIOO", arrival->id, arrival->node, db_now(), arrival->key,
                  json_whole(arrival->report, "time_us"), json_whole(arrival->report, "end_us"),
                  arrival->report, arrival->members);
}

static struct error *join_stall(struct db *db, struct arrival *arrival, const json_t *stall)
{
    snprintf(arrival->id, sizeof(arrival->id), "%s", json_text(stall, "record"));
    json_t *members = json_object_get(stall, "members");
    json_object_update_recursive(members, arrival->members);
    return db_run(db, NULL, "UPDATE stalls SET members_json = $2 WHERE record = $1", "sO",
                  arrival->id, members);
}

/** Silences of one job that overlap are one stall. */
static struct error *file_report(struct db *db, void *context)
{
    struct arrival *arrival = context;
    const json_t *report = arrival->report;
    SCOPED(json_t) json_t *known = NULL;
    struct error *error =
        db_row(db, &known, "SELECT record FROM stall_reports WHERE node = $1 AND incident = $2",
               "ss", arrival->node, json_text(report, "incident"));
    if (error || known) {
        snprintf(arrival->id, sizeof(arrival->id), "%s", json_text(known, "record") ?: "");
        return error;
    }
    if ((error = db_row(db, &known,
                        STALL " WHERE job = $1 AND end_us >= $2 AND time_us <= $3"
                              " ORDER BY record DESC LIMIT 1",
                        "sII", arrival->key, json_whole(report, "time_us"),
                        json_whole(report, "end_us"))) ||
        (error = known ? join_stall(db, arrival, known) : add_stall(db, arrival)))
        return error;
    return db_run(db, NULL,
                  "INSERT INTO stall_reports (node, incident, record, received_us, title, location)"
                  " VALUES ($1, $2, $3, $4, $5, $6)",
                  "sssIss?", arrival->node, json_text(report, "incident"), arrival->id, db_now(),
                  json_text(report, "title"), json_text(report, "location"));
}

static json_t *target_of(const json_t *stall)
{
    const json_t *report = json_object_get(stall, "report"), *job = json_object_get(report, "job");
    const json_t *members = json_object_get(stall, "members");
    json_t *nodes = set_members(json_object_get(members, "nodes"));
    if (json_text(job, "namespace"))
        return json_pack("{so so s[s]}", "nodes", nodes, "pods",
                         set_members(json_object_get(members, "pods")), "namespaces",
                         json_text(job, "namespace"));
    // PIDs alone may have gone to others since, and a prefix alone may fit a neighbour too.
    json_t *pids = json_array_size(nodes) == 1 ? json_object_get(report, "pids") : NULL;
    return json_pack("{so ss sO*}", "nodes", nodes, "job", json_text(job, "name"), "pids", pids);
}

static struct error *start_diagnosis(struct console *console, struct db *db, const char *id)
{
    SCOPED(json_t) json_t *stall = NULL;
    struct error *error = db_row(db, &stall, STALL " WHERE record = $1", "s", id);
    if (error || !stall)
        return error ?: error_new(ERROR_NOT_FOUND, "the stall's record was deleted; drop it");
    SCOPED(json_t)
    json_t *body = json_pack("{ss so}", "kind", "diagnosis", "target", target_of(stall));
    SCOPED(json_t) json_t *record = NULL;
    error = body ? record_start(console, db, NULL, id, body, &record) : error_no_memory();
    if (error && error->code == ERROR_UNSUPPORTED) // too many are under way, for now
        error->code = ERROR_BUSY;
    return error;
}

static json_t *values_of(json_t *object)
{
    json_t *values = json_array(), *value;
    const char *key;
    json_object_foreach (object, key, value)
        json_array_append(values, value);
    return values;
}

static struct error *write_notes(struct db *db, void *id)
{
    SCOPED(json_t) json_t *stall = NULL;
    SCOPED(json_t) json_t *reports = NULL;
    SCOPED(json_t) json_t *webhook = NULL;
    struct error *error =
        db_row(db, &stall, STALL " WHERE record = $1", "s", id)
            ?: db_rows(db, &reports,
                       "SELECT node, incident, title, location FROM stall_reports"
                       " WHERE record = $1 ORDER BY received_us LIMIT $2",
                       "sI", id, (json_int_t)MOST_REPORTS_SHOWN)
            ?: db_row(db, &webhook,
                      "SELECT status, attempts, reason FROM webhooks WHERE record = $1", "s", id);
    if (error || !stall)
        return error;
    const json_t *report = json_object_get(stall, "report"), *job = json_object_get(report, "job");
    SCOPED(json_t)
    json_t *notes =
        json_pack("{s{ss ss? sI sO} so sO?}", "stall", "job", json_text(job, "name"), "namespace",
                  json_text(job, "namespace"), "time_us", json_whole(report, "time_us"), "reports",
                  reports, "ended", values_of(json_object_get(stall, "ended")), "webhook", webhook);
    return notes ? record_annotate(db, id, notes) : error_no_memory();
}

struct error *stall_annotate(struct db *db, const char *id)
{
    return db_transaction(db, write_notes, (void *)id);
}

struct error *take_stall(struct call *call)
{
    size_t length = strlen(call->bytes);
    if (json_count_values(call->bytes, length) > MOST_REPORT_VALUES)
        return error_new(ERROR_USAGE, "a stall's report has over %d values; update the agent",
                         MOST_REPORT_VALUES);
    SCOPED(json_t) json_t *given = json_loadb(call->bytes, length, 0, NULL);
    SCOPED(json_t) json_t *report = NULL;
    SCOPED(json_t) json_t *members = NULL;
    const char *node = call->caller.node;
    struct error *error =
        stall_report_read(given, &report) ?: stalled_job_members(call->db, report, node, &members);
    if (error)
        return error;
    SCOPED(json_t) json_t *key = stalled_job_key(json_object_get(report, "job"), node);
    struct arrival arrival = {node, json_string_value(key), report, members, ""};
    if ((error = key ? db_transaction(call->db, file_report, &arrival) : error_no_memory()) ||
        (error = start_diagnosis(call->console, call->db, arrival.id)) ||
        (error = stall_annotate(call->db, arrival.id)) ||
        (call->size > length + 1 &&
         (error = record_add_fallback(call->console, call->db, arrival.id, node,
                                      call->bytes + length + 1, call->size - length - 1))))
        return error;
    snprintf(call->subject, sizeof(call->subject), "%s", arrival.id);
    return call_answer(call, 200, json_pack("{ss}", "record", arrival.id));
}

static struct error *collect_endings(struct db *db, const json_t *stall)
{
    const json_t *report = json_object_get(stall, "report");
    if (!json_text(json_object_get(report, "job"), "namespace"))
        return NULL;
    SCOPED(json_t) json_t *ended = json_deep_copy(json_object_get(stall, "ended"));
    struct error *error = stalled_job_endings(db, report, json_object_get(stall, "members"), ended);
    if (error || !ended || json_equal(ended, json_object_get(stall, "ended")))
        return error;
    const char *id = json_text(stall, "record");
    return db_run(db, NULL, "UPDATE stalls SET ended_json = $2 WHERE record = $1", "sO", id, ended)
               ?: stall_annotate(db, id);
}

static struct error *announce_if_due(struct console *console, struct db *db, const json_t *stall)
{
    const char *id = json_text(stall, "record");
    SCOPED(json_t) json_t *record = NULL;
    SCOPED(json_t) json_t *report = NULL;
    SCOPED(error) struct error *error = record_find_brief(db, NULL, id, &record);
    if (error) // its agent's next try makes it, or it was deleted
        return error->code == ERROR_NOT_FOUND ? NULL : TAKE(error);
    if (!json_object_get(record, "stall"))
        return stall_annotate(db, id);
    if (!json_whole(record, "finished_us") &&
        db_now() < json_whole(stall, "created_us") + US(WAIT_FOR_VERDICT))
        return NULL;
    if (console->options.webhook &&
        (error = record_report(db, id, &report) ?: webhook_queue(console, db, record, report)))
        return TAKE(error);
    return db_run(db, NULL, "UPDATE stalls SET is_announced = 1 WHERE record = $1", "s", id);
}

static struct error *tend(struct console *console, struct db *db, const json_t *stall)
{
    json_int_t now = db_now(), age = now - json_whole(stall, "created_us");
    bool is_urgent = !json_whole(stall, "is_announced") && age < US(2 * WAIT_FOR_VERDICT);
    bool is_over = age > US(WAIT_FOR_ENDINGS) * (json_whole(stall, "is_announced") ? 1 : 24);
    int64_t is_ours;
    struct error *error = db_run(db, &is_ours,
                                 "UPDATE stalls SET tend_us = NULLIF($3, CAST(0 AS BIGINT))"
                                 " WHERE record = $1 AND tend_us <= $2",
                                 "sII", json_text(stall, "record"), now,
                                 is_over ? 0 : now + MAX(US(SECOND) / 2, is_urgent ? 0 : age / 20));
    if (error || !is_ours || (error = collect_endings(db, stall)))
        return error;
    return json_whole(stall, "is_announced") ? NULL : announce_if_due(console, db, stall);
}

struct error *tend_stalls(struct console *console, struct db *db)
{
    SCOPED(json_t) json_t *due = NULL;
    struct error *error =
        db_rows(db, &due, STALL " WHERE tend_us <= $1 ORDER BY tend_us LIMIT 100", "I", db_now());
    for (size_t i = 0; i < json_array_size(due) && !error; i++)
        error = tend(console, db, json_array_get(due, i));
    return error;
}
