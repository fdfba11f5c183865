// The nodes that have joined, as JSON objects of the API, which the caller owns.
#pragma once

#include "console/http/call.h"

/** [{name, health, labels, watch}] of one node, or of all if `name` is NULL. */
struct error *nodes_labelled(struct db *db, const char *name, json_t **nodes);

/** Has the polls of these nodes answered anew, on every replica: an array of names, or NULL for
 * all. Call it after the commit of what they should see. */
struct error *nodes_wake(struct db *db, json_t *names);

/** An answer to GET agent/tasks in the making. It is sent once either list has anything. */
struct task_offer {
    const char *node;
    const json_t *running; // the ids that the agent holds, as the keys of an object
    json_t *tasks;         // {id, type, start_us, spec}
    json_t *cancelled;     // ids
};

/**
 * Adds the tasks of continuous profiling, whose ids begin with "watch-" or "history-". The plans
 * area defines it. It runs in every poll, so it must be cheap.
 */
struct error *plans_offer_tasks(struct console *console, struct db *db, struct task_offer *offer);
