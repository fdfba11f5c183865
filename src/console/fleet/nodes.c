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

static struct error *store_report(struct call *call, struct node_report *report)
{
    json_int_t now = db_now();
    int64_t changed = 0;
    struct error *error = db_run(
        call->db, &changed,
        "UPDATE nodes SET seen_us = $2, offline_us = $3, health = $4, process_count = $5,"
        " pod_count = $6, version = $7, reasons = $8, watch = $9, tenants = $10, places = $11,"
        " own_labels = $12, gpus = $13, processes = $14, pods = $15 WHERE name = $1",
        "sIIsIIsssssssss", call->caller.node, now, now + lease_us(call->console), report->health,
        report->process_count, report->pod_count, buffer_string(&report->version),
        buffer_string(&report->reasons), buffer_string(&report->watch),
        buffer_string(&report->tenants), buffer_string(&report->places),
        buffer_string(&report->labels), buffer_string(&report->gpus),
        buffer_string(&report->processes), buffer_string(&report->pods));
    if (error || changed)
        return error;
    return error_new(ERROR_NOT_FOUND, "node '%s' was deleted; join again", call->caller.node);
}

struct error *handle_node_report(struct call *call)
{
    SCOPED(node_report) struct node_report report = {0};
    return node_report_read(call->body, &report)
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
