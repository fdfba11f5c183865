// Queueing tasks, and handing them to the agents that poll.
#include "console/fleet/tasks.h"

#include "base/words.h"
#include "console/fleet/fleet.h"

#define MOST_RUNNING 256
#define LONGEST_WAIT_S 60

struct error *new_tasks_add(struct new_tasks *tasks, const char *node, const char *file,
                            const char *failure, json_t *spec)
{
    char id[ID_SIZE], usual[POLL_KEY_SIZE];
    db_new_id(id);
    // all.tap is the merged trace.
    snprintf(usual, sizeof(usual), "%s%s.tap", node, strcmp(node, "all") ? "" : "+node");
    if (!tasks->rows)
        tasks->rows = json_object();
    json_int_t ordinal = tasks->first_ordinal + json_object_size(tasks->rows);
    json_t *row = json_pack("[I s s i s? s O]", ordinal, node, failure ? "failed" : "pending",
                            !failure, failure, file ?: usual, spec);
    return json_object_set_new(tasks->rows, id, row) ? error_no_memory() : NULL;
}

struct error *new_tasks_store(struct db *db, const char *record, const struct new_tasks *tasks)
{
    return db_run(db, NULL,
                  "INSERT INTO tasks (record, type, start_us, lease_us, deadline_us, id, ordinal,"
                  " node, status, is_open, reason, file, spec_json)"
                  " SELECT $1, $2, $3, $4, $5, key, CAST(value->>0 AS BIGINT), value->>1,"
                  " value->>2, CAST(value->>3 AS BIGINT), value->>4, value->>5, value->>6"
                  " FROM " MEMBERS_OF("$6"),
                  "ssIIIO", record, tasks->type, tasks->start_us, tasks->lease_us,
                  tasks->deadline_us, tasks->rows);
}

struct error *tasks_fail_on(struct db *db, const char *node, const char *reason)
{
    return db_run(db, NULL,
                  "UPDATE tasks SET status = 'failed', is_open = 0, reason = $2"
                  " WHERE node = $1 AND is_open = 1",
                  "ss", node, reason);
}

static struct error *read_running(const struct request *query, json_t *running)
{
    SCOPED(memory) char *ids = strdup(request_text(query, "running") ?: "");
    for (char *rest = ids, *id; (id = strsep(&rest, ","));)
        if (*id && (json_object_size(running) == MOST_RUNNING ||
                    json_object_set_new(running, id, json_false())))
            return error_new(ERROR_USAGE, "'running' is no list of up to %d ids; send fewer",
                             MOST_RUNNING);
    return NULL;
}

/** Marks those that the agent holds as true in `running`, and offers the others. */
static struct error *offer_open(struct call *call, json_t *running, json_t *offered,
                                bool *has_lease)
{
    SCOPED(json_t) json_t *open = NULL;
    struct error *error = db_rows(call->db, &open,
                                  "SELECT id, record, type, status, start_us, lease_us, spec_json"
                                  " FROM tasks WHERE node = $1 AND is_open = 1 ORDER BY id",
                                  "s", call->caller.node);
    *has_lease = json_array_size(open);
    size_t i;
    json_t *task;
    json_array_foreach (open, i, task) {
        const char *id = json_text(task, "id");
        if (json_object_get(running, id)) {
            json_object_set_new(running, id, json_true());
            json_int_t left = json_whole(task, "lease_us") - db_now();
            if (json_has_text(task, "status", "pending") || left < lease_us(call->console) * 9 / 10)
                lease_note(id);
            continue;
        }
        json_object_del(task, "status");
        json_object_del(task, "lease_us");
        json_object_set_new(task, "most_bytes",
                            json_integer(call->console->options.most_file_bytes));
        json_array_append(offered, task);
    }
    return error;
}

static bool is_of_plans(const char *id)
{
    return STARTS_WITH(id, "watch-", "history-");
}

/** A task that ran out of time is not among them: its result is still welcome. */
static struct error *list_cancelled(struct call *call, json_t *running, json_t *cancelled)
{
    const char *id;
    json_t *is_open;
    json_object_foreach (running, id, is_open) {
        if (json_is_true(is_open) || is_of_plans(id))
            continue;
        SCOPED(json_t) json_t *task = NULL;
        struct error *error =
            db_row(call->db, &task, "SELECT status FROM tasks WHERE id = $1 AND node = $2", "ss",
                   id, call->caller.node);
        if (error)
            return error;
        if (!task || json_has_text(task, "status", "cancelled"))
            json_array_append_new(cancelled, json_string(id));
    }
    return NULL;
}

struct error *handle_task_poll(struct call *call)
{
    SCOPED(json_t) json_t *running = json_object();
    SCOPED(json_t) json_t *tasks = json_array();
    SCOPED(json_t) json_t *cancelled = json_array();
    struct task_offer offer = {call->caller.node, running, tasks, cancelled};
    int64_t wait = 0;
    bool has_lease = false;
    struct error *error = request_integer(call->query, "wait", 0, LONGEST_WAIT_S, &wait)
                              ?: read_running(call->query, running)
                              ?: offer_open(call, running, tasks, &has_lease)
                              ?: list_cancelled(call, running, cancelled)
                              ?: plans_offer_tasks(call->console, call->db, &offer);
    if (error)
        return error;

    // Polls renew leases, so those of an agent that holds tasks must come often enough.
    int64_t patience = wait * SECOND;
    if (has_lease)
        patience = MIN(patience, call->console->options.lease / 4);
    char key[POLL_KEY_SIZE];
    snprintf(key, sizeof(key), POLL_KEY, call->caller.node);
    if (wait && !json_array_size(tasks) && !json_array_size(cancelled) &&
        call_park(call, key, patience))
        return NULL;
    return call_answer(
        call, 200,
        json_pack("{sI sO sO}", "now_us", db_now(), "tasks", tasks, "cancelled", cancelled));
}
