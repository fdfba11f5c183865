// The rows of `tasks`.
#pragma once

#include "console/fleet/records.h"

/** Of a record's id and a task's. */
#define TASK_FOLDER RECORD_FOLDER "/%s"

#define LEASES_BETWEEN_UPLOAD_PARTS 5

/** Tasks of one record, which are stored in one statement. */
struct new_tasks {
    const char *type;
    json_int_t start_us, lease_us, deadline_us;
    size_t first_ordinal;
    json_t *rows; // for the caller to release
};

/** A NULL `file` is named after the node. `failure` is for a task that cannot even begin. */
struct error *new_tasks_add(struct new_tasks *tasks, const char *node, const char *file,
                            const char *failure, json_t *spec);

struct error *new_tasks_store(struct db *db, const char *record, const struct new_tasks *tasks);

/** Ends a node's open tasks. Their records move on at the next tick. */
struct error *tasks_fail_on(struct db *db, const char *node, const char *reason);
