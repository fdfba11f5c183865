// What changes a node: its joining, its reports, and an admin.
#include "console/access/tokens.h"
#include "console/fleet/fleet.h"
#include "console/fleet/node_report.h"
#include "console/fleet/tasks.h"
#include "console/task_spec.h"

#define REPORTS_PER_LEASE 3

static double report_interval_s(const struct console *console)
{
    return (double)console->options.lease / SECOND / REPORTS_PER_LEASE;
}

static struct error *admit(struct db *db, void *body)
{
    const char *node = json_text(body, "node");
    return token_issue_to_agent(db, node, json_text(body, "token") ?: "")
               ?: db_run(db, NULL,
                         "INSERT INTO nodes (name, joined_us, offline_us) VALUES ($1, $2, 0)"
                         " ON CONFLICT DO NOTHING",
                         "sI", node, db_now());
}

struct error *handle_join(struct call *call)
{
    const char *node = json_text(call->body, "node");
    struct error *error = spec_check_name("node", node);
    if (error)
        return error;
    snprintf(call->subject, sizeof(call->subject), "%s", node);
    return db_transaction(call->db, admit, call->body)
               ?: call_answer(call, 201,
                              json_pack("{ss sf}", "node", node, "report_interval_s",
                                        report_interval_s(call->console)));
}

#define UPDATE_READINGS                                                                            \
    "UPDATE nodes SET seen_us = $2, offline_us = $3, health = $4, reasons = $5, watch = $6,"       \
    " gpus = $7"

static struct error *store_report(struct call *call, struct node_report *report)
{
    const char *node = call->caller.node, *gpus = buffer_string(&report->gpus);
    const char *reasons = buffer_string(&report->reasons), *watch = buffer_string(&report->watch);
    json_int_t now = db_now(), offline = now + lease_us(call->console);
    int64_t changed = 0;
    // PostgreSQL would spend most of its time compressing the same processes and pods again.
    struct error *error =
        db_run(call->db, &changed, UPDATE_READINGS " WHERE name = $1 AND hash = $8", "sIIssssI",
               node, now, offline, report->health, reasons, watch, gpus, report->hash);
    if (!error && !changed)
        error =
            db_run(call->db, &changed,
                   UPDATE_READINGS ", hash = $8, process_count = $9, pod_count = $10,"
                                   " version = $11, tenants = $12, places = $13, own_labels = $14,"
                                   " processes = $15, pods = $16 WHERE name = $1",
                   "sIIssssIIIssssss", node, now, offline, report->health, reasons, watch, gpus,
                   report->hash, report->process_count, report->pod_count,
                   buffer_string(&report->version), buffer_string(&report->tenants),
                   buffer_string(&report->places), buffer_string(&report->labels),
                   buffer_string(&report->processes), buffer_string(&report->pods));
    if (error || changed)
        return error;
    return error_new(ERROR_NOT_FOUND, "node '%s' was deleted; join again", call->caller.node);
}

struct error *handle_node_report(struct call *call)
{
    SCOPED(node_report) struct node_report report = {0};
    struct error *error = node_report_read(call->body, &report);
    json_object_clear(call->body); // or the thread that serves all connections would have to
    return error
               ?: store_report(call, &report)
               ?: call_answer(call, 200,
                              json_pack("{sI sf}", "now_us", db_now(), "report_interval_s",
                                        report_interval_s(call->console)));
}

/** A node is shared between namespaces, so it is not theirs to change. */
static struct error *check_unlimited(const struct caller *caller)
{
    if (!is_limited(caller))
        return NULL;
    return error_new(ERROR_PERMISSION,
                     "your token is limited to namespaces; change nodes with one that is not");
}

static struct error *check_labels(json_t *labels)
{
    bool is_valid = json_object_size(labels) <= MOST_LABELS;
    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value)
        is_valid = is_valid && label_is_valid(key, value);
    if (is_valid)
        return NULL;
    return error_new(ERROR_USAGE,
                     "those are not labels; give up to %d, each with a name and a text of up to "
                     "253 printable bytes",
                     MOST_LABELS);
}

struct error *handle_node_labels(struct call *call)
{
    SCOPED(json_t) json_t *names = json_pack("[s]", call->ids[0]);
    int64_t changed = 0;
    struct error *error =
        check_unlimited(&call->caller)
            ?: check_labels(call->body)
            ?: db_run(call->db, &changed, "UPDATE nodes SET admin_labels = $2 WHERE name = $1",
                      "sO", call->ids[0], call->body);
    if (error || !changed)
        return error ?: no_such_node(call->ids[0]);
    return nodes_wake(call->db, names) ?: handle_node(call); // its plan may be another now
}

static struct error *forget_node(struct db *db, void *context)
{
    const char *name = context;
    int64_t changed = 0;
    struct error *error = db_run(db, &changed, "DELETE FROM nodes WHERE name = $1", "s", name);
    if (error || !changed)
        return error ?: no_such_node(name);
    return token_revoke_of_agent(db, name) ?: tasks_fail_on(db, name, "the node was deleted");
}

struct error *handle_node_delete(struct call *call)
{
    SCOPED(json_t) json_t *names = json_pack("[s]", call->ids[0]);
    return check_unlimited(&call->caller)
               ?: db_transaction(call->db, forget_node, (void *)call->ids[0])
               ?: nodes_wake(call->db, names);
}
