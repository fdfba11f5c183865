// What the files of this folder share.
#pragma once

#include "base/clock.h"
#include "console/fleet/nodes.h"
#include "console/fleet/records.h"

#define MOST_NODES_PER_RECORD 2048
#define MOST_RECORDS_UNDER_WAY 100

/** An object as a table of `key` and `value`, in both databases: a batch costs one round trip. */
#define MEMBERS_OF(object) "json_each(json(" object "))"
#define HEALTH_AT(now) "CASE WHEN offline_us < " now " THEN 'offline' ELSE health END"

static inline json_int_t lease_us(const struct console *console)
{
    return console->options.lease / MICROSECOND;
}

static inline bool is_limited(const struct caller *caller)
{
    return caller && caller->namespaces;
}

/** A parameter of the query that is one of the words in `choices`; "" if it is absent. */
struct error *query_choice(const struct call *call, const char *name, const char *choices,
                           const char **out);

struct error *no_such_node(const char *name);

struct error *handle_join(struct call *call);
struct error *handle_node_report(struct call *call);
struct error *handle_node_labels(struct call *call);
struct error *handle_node_delete(struct call *call);
struct error *handle_nodes(struct call *call);
struct error *handle_node(struct call *call);
struct error *handle_jobs(struct call *call);

struct error *handle_records(struct call *call);
struct error *handle_record(struct call *call);
struct error *handle_record_start(struct call *call);
struct error *handle_record_rerun(struct call *call);
struct error *handle_record_cancel(struct call *call);
struct error *handle_record_delete(struct call *call);

struct error *handle_upload_start(struct call *call);
struct error *handle_upload_part(struct call *call);
struct error *handle_upload_finish(struct call *call);

struct error *handle_task_poll(struct call *call);
struct error *handle_task_part(struct call *call);
struct error *handle_task_result(struct call *call);

/** Moves a record on once none of its tasks is open. Not within a transaction. */
struct error *record_settle(struct db *db, const char *id);

/** Has a record whose results changed settled and analysed anew. */
struct error *record_reopen(struct db *db, const char *id);

/** The key under which a node's polls are parked. */
#define POLL_KEY "node/%s"
#define POLL_KEY_SIZE 272

/** The halves of nodes_wake: within the transaction that has the news, and after its commit. */
struct error *wakeup_store(struct db *db, json_t *names);
struct error *wakeup_here(struct db *db, const json_t *names);

/** Notes that an agent still holds this task. The next leases_keep renews its lease. */
void lease_note(const char *task);

struct error *fleet_metrics(struct db *db, struct buffer *out);

// Chores.
#define LEASES_REST (100 * MILLISECOND)
struct error *wakeups_follow(struct console *console, struct db *db);
struct error *leases_keep(struct console *console, struct db *db);
struct error *deleted_records_sweep(struct console *console, struct db *db);
