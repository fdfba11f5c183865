// The rows of `tasks`.
#pragma once

#include "console/fleet/records.h"

/** Of a record's id and a task's. */
#define TASK_FOLDER RECORD_FOLDER "/%s"

#define LEASES_BETWEEN_UPLOAD_PARTS 5

struct new_task {
    const char *node, *type;
    const char *file;    // NULL to name it after the node
    const char *failure; // for one that cannot even begin
    json_int_t start_us, lease_us, deadline_us;
    json_t *spec;
};

struct error *task_insert(struct db *db, const char *record, size_t ordinal,
                          const struct new_task *task);

/** Ends a node's open tasks. Their records move on at the next tick. */
struct error *tasks_fail_on(struct db *db, const char *node, const char *reason);
