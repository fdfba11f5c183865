// Making records and their tasks.
#include "console/fleet/fleet.h"
#include "console/fleet/targets.h"
#include "console/fleet/tasks.h"

#define SECOND_US 1000000
#define LEASES_TO_DELIVER 15 // after its window, for a node to analyse and send its result
#define LEAD_US 1500000      // for the task to reach its nodes, and for them to load the probe
#define LEAD_PER_NODE_US 1500
#define LONGEST_STEPS_S 7200
#define UPLOAD_DEADLINE_S 86400
#define MOST_UPLOAD_NAMESPACES 64

struct draft {
    char id[64];
    const char *kind, *author;
    json_t *parameters, *namespaces;
    json_t *woken; // the names of the nodes that get a task
    json_int_t node_count;
    struct new_tasks tasks;
    int most_under_way;
};

static void scoped_draft(struct draft *draft)
{
    json_decref(draft->tasks.rows);
    json_decref(draft->namespaces);
    json_decref(draft->woken);
}

static struct error *check_room(struct db *db, const struct draft *draft)
{
    SCOPED(json_t) json_t *row = NULL;
    struct error *error = db_row(db, &row,
                                 "SELECT COUNT(*) AS count FROM records"
                                 " WHERE status IN ('collecting', 'analyzing') AND id <> $1",
                                 "s", draft->id);
    if (error || json_whole(row, "count") < draft->most_under_way)
        return error;
    return error_new(ERROR_UNSUPPORTED,
                     "%d records are under way, which is the limit; wait for one, or cancel one",
                     draft->most_under_way);
}

static struct error *insert_draft(struct db *db, void *context)
{
    struct draft *draft = context;
    // First, since its counter makes replicas take turns, and so keeps the limit exact.
    struct error *error = wakeup_store(db, draft->woken) ?: check_room(db, draft);
    int64_t added = 0;
    if (!error)
        error =
            db_run(db, &added,
                   "INSERT INTO records (id, kind, status, created_us, author, parameters_json,"
                   " namespaces_json, node_count, title)"
                   " VALUES ($1, $2, 'collecting', $3, $4, $5, $6, $7, $8)"
                   " ON CONFLICT (id) DO NOTHING",
                   "ssIsOOIs?", draft->id, draft->kind, db_now(), draft->author, draft->parameters,
                   draft->namespaces, draft->node_count, json_text(draft->parameters, "name"));
    for (size_t i = 0; added && !error && i < json_array_size(draft->namespaces); i++)
        error = db_run(db, NULL,
                       "INSERT INTO record_namespaces (record, namespace) VALUES ($1, $2)"
                       " ON CONFLICT DO NOTHING",
                       "ss", draft->id, json_string_value(json_array_get(draft->namespaces, i)));
    return error || !added ? error : new_tasks_store(db, draft->id, &draft->tasks);
}

static struct error *store_draft(struct db *db, struct draft *draft, json_t **record)
{
    if (!draft->namespaces || !draft->woken)
        return error_no_memory();
    struct error *error = db_transaction(db, insert_draft, draft) ?: wakeup_here(db, draft->woken);
    if (!error && json_array_size(draft->woken) == 0)
        error = record_settle(db, draft->id);
    return error ?: record_find(db, NULL, draft->id, record);
}

/** The parameters, with only this node's part of the target. */
static json_t *spec_for(const struct task_spec *spec, const json_t *share)
{
    SCOPED(json_t) json_t *own = json_copy(spec->json);
    json_t *target = json_copy(json_object_get(own, "target"));
    const json_t *namespaces = json_object_get(share, "namespaces");
    if (json_object_set_new(own, "target", target) ||
        json_object_set_new(target, "nodes", json_pack("[O]", json_object_get(share, "node"))) ||
        (spec->pods &&
         json_object_set_new(target, "pods", set_members(json_object_get(share, "pods")))) ||
        (namespaces && json_object_set_new(target, "namespaces", set_members(namespaces))))
        return NULL;
    return TAKE(own);
}

static json_int_t longest_window_us(const struct task_spec *spec)
{
    if (!spec->steps)
        return spec->duration / MICROSECOND;
    json_int_t steps = (json_int_t)spec->steps + spec->skip + 1;
    return MIN(steps * SPEC_STEP_PATIENCE_S, LONGEST_STEPS_S) * SECOND_US;
}

static struct error *draft_tasks(const struct console *console, const struct task_spec *spec,
                                 const json_t *shares, struct draft *draft)
{
    json_int_t count = draft->node_count = json_array_size(shares);
    json_int_t start = db_now() + (count > 1 ? LEAD_US + LEAD_PER_NODE_US * count : 0);
    draft->tasks = (struct new_tasks){
        .type = spec->is_diagnosis ? "diagnose" : "capture",
        .start_us = start,
        .lease_us = start + lease_us(console),
        .deadline_us = start + longest_window_us(spec) + LEASES_TO_DELIVER * lease_us(console),
    };
    SCOPED(json_t) json_t *namespaces = json_object();
    bool is_node_wide = false;
    size_t i;
    json_t *share;
    json_array_foreach (shares, i, share) {
        bool is_offline = json_is_true(json_object_get(share, "is_offline"));
        const char *failure =
            is_offline ? "the node is offline; start its agent, then rerun" : NULL;
        SCOPED(json_t) json_t *own = spec_for(spec, share);
        struct error *error =
            new_tasks_add(&draft->tasks, json_text(share, "node"), NULL, failure, own);
        if (error)
            return error;
        if (!is_offline)
            json_array_append(draft->woken, json_object_get(share, "node"));
        is_node_wide |= json_object_update(namespaces, json_object_get(share, "namespaces")) != 0;
    }
    draft->namespaces = set_members(is_node_wide ? NULL : namespaces);
    return NULL;
}

static struct error *start_within(struct console *console, struct db *db, struct search search,
                                  const char *id, json_t *body, json_t **record)
{
    SCOPED(task_spec) struct task_spec spec = {0};
    SCOPED(json_t) json_t *shares = NULL;
    search.spec = &spec;
    struct error *error = task_spec_read(body, &spec) ?: target_resolve(db, &search, &shares);
    if (error)
        return error;
    SCOPED(draft)
    struct draft draft = {
        .kind = spec.is_diagnosis ? "diagnosis" : "profile",
        .author = search.caller ? search.caller->name : "gputap",
        .parameters = spec.json,
        .woken = json_array(),
        // Users must not crowd out the diagnosis of a stall.
        .most_under_way = MOST_RECORDS_UNDER_WAY * (id ? 10 : 1),
    };
    if (id)
        snprintf(draft.id, sizeof(draft.id), "%s", id);
    else
        db_new_id(draft.id);
    return draft_tasks(console, &spec, shares, &draft) ?: store_draft(db, &draft, record);
}

struct error *record_start(struct console *console, struct db *db, const struct caller *caller,
                           const char *id, json_t *body, json_t **record)
{
    struct search search = {.caller = caller, .takes_all_named = id};
    return start_within(console, db, search, id, body, record);
}

static struct error *answer_started(struct call *call, json_t *body, const json_t *within)
{
    json_t *record = NULL;
    struct search search = {.caller = &call->caller, .within = within};
    struct error *error = start_within(call->console, call->db, search, NULL, body, &record);
    if (error)
        return error;
    if (body == call->body)
        snprintf(call->subject, sizeof(call->subject), "%s", json_text(record, "id"));
    return call_answer(call, 201, record);
}

struct error *handle_record_start(struct call *call)
{
    return answer_started(call, call->body, NULL);
}

struct error *handle_record_rerun(struct call *call)
{
    SCOPED(json_t) json_t *old = NULL;
    struct error *error = record_find_brief(call->db, &call->caller, call->ids[0], &old);
    if (error)
        return error;
    if (json_has_text(old, "kind", "upload"))
        return error_new(ERROR_UNSUPPORTED, "an upload cannot be rerun; upload another trace");
    // It reaches no further than the first run did, whoever asks.
    const json_t *namespaces = json_object_get(old, "namespaces");
    return answer_started(call, json_object_get(old, "parameters"),
                          json_array_size(namespaces) ? namespaces : NULL);
}

static struct error *check_upload(const char *name, json_int_t bytes, uint64_t most_bytes)
{
    if (bytes <= 0 || (uint64_t)bytes > most_bytes)
        return error_new(ERROR_USAGE, "an upload has 1 to %llu bytes; send a trace of that size",
                         (unsigned long long)most_bytes);
    struct error *error = spec_check_job("name", name);
    if (!error && (strchr(name, '/') || !name[strspn(name, ".")]))
        return error_new(ERROR_USAGE, "'name' is a path; give the file's name alone");
    return error;
}

/** Those who may see an upload: by default, the namespaces of its author. */
static struct error *read_audience(const struct call *call, json_t **namespaces)
{
    const json_t *wanted = json_object_get(call->body, "namespaces");
    if (wanted && !json_is_null(wanted) &&
        (!json_is_array(wanted) || json_array_size(wanted) > MOST_UPLOAD_NAMESPACES))
        return error_new(ERROR_USAGE, "'namespaces' is no list of up to %d names; give one",
                         MOST_UPLOAD_NAMESPACES);
    size_t i;
    json_t *item;
    json_array_foreach (wanted, i, item) {
        struct error *error = spec_check_name("namespaces", json_string_value(item));
        if (error)
            return error;
        if (!caller_may_see(&call->caller, json_string_value(item)))
            return error_new(ERROR_PERMISSION,
                             "the namespace '%s' is not your token's; leave it out",
                             json_string_value(item));
    }
    if (!json_array_size(wanted))
        wanted = call->caller.namespaces;
    *namespaces = wanted ? json_deep_copy(wanted) : json_array();
    return NULL;
}

/** An upload is a record that collects until it is finished, or fails when its parts stop. */
struct error *handle_upload_start(struct call *call)
{
    const struct console *console = call->console;
    const char *name = json_text(call->body, "name");
    json_int_t bytes = json_whole(call->body, "bytes");
    struct error *error = check_upload(name, bytes, console->options.most_file_bytes);
    if (error)
        return error;
    SCOPED(json_t) json_t *parameters = json_pack("{ss sI}", "name", name, "bytes", bytes);
    SCOPED(draft)
    struct draft draft = {
        .kind = "upload",
        .author = call->caller.name,
        .parameters = parameters,
        .woken = json_array(),
        .most_under_way = MOST_RECORDS_UNDER_WAY,
    };
    db_new_id(draft.id);
    json_int_t now = db_now();
    draft.tasks = (struct new_tasks){
        .type = "upload",
        .start_us = now,
        .lease_us = now + LEASES_BETWEEN_UPLOAD_PARTS * lease_us(console),
        .deadline_us = now + (json_int_t)UPLOAD_DEADLINE_S * SECOND_US,
    };
    snprintf(call->subject, sizeof(call->subject), "%s", draft.id);
    json_t *record = NULL;
    error = read_audience(call, &draft.namespaces) ?: new_tasks_add(&draft.tasks, "", name, NULL, parameters)
                ?: store_draft(call->db, &draft, &record);
    json_object_set_new(record, "part_bytes", json_integer(PART_SIZE));
    return error ?: call_answer(call, 201, record);
}
