#include "console/fleet/fleet.h"

static const struct endpoint endpoints[] = {
    {"GET", "nodes", TOKEN_VIEWER, .handle = handle_nodes},
    {"GET", "nodes/{name}", TOKEN_VIEWER, .handle = handle_node},
    {"PUT", "nodes/{name}/labels", TOKEN_ADMIN, .handle = handle_node_labels, .body = BODY_JSON,
     .action = "node.label"},
    {"DELETE", "nodes/{name}", TOKEN_ADMIN, .handle = handle_node_delete, .action = "node.delete"},
    {"GET", "jobs", TOKEN_VIEWER, .handle = handle_jobs},

    {"GET", "records", TOKEN_VIEWER, .handle = handle_records},
    {"POST", "records", TOKEN_OPERATOR, .handle = handle_record_start, .body = BODY_JSON,
     .action = "record.start"},
    {"GET", "records/{id}", TOKEN_VIEWER, .handle = handle_record},
    {"POST", "records/{id}/rerun", TOKEN_OPERATOR, .handle = handle_record_rerun, .body = BODY_JSON,
     .action = "record.rerun"},
    {"POST", "records/{id}/cancel", TOKEN_OPERATOR, .handle = handle_record_cancel,
     .body = BODY_JSON, .action = "record.cancel"},
    {"DELETE", "records/{id}", TOKEN_OPERATOR, .handle = handle_record_delete,
     .action = "record.delete", .is_slow = true},

    {"POST", "uploads", TOKEN_OPERATOR, .handle = handle_upload_start, .body = BODY_JSON,
     .action = "upload.start"},
    {"PUT", "uploads/{id}/parts/{n}", TOKEN_OPERATOR, .handle = handle_upload_part,
     .body = BODY_BYTES, .is_slow = true},
    {"POST", "uploads/{id}/finish", TOKEN_OPERATOR, .handle = handle_upload_finish,
     .body = BODY_JSON, .action = "upload.finish"},

    {"POST", "agent/join", TOKEN_JOIN, .handle = handle_join, .body = BODY_JSON,
     .action = "node.join"},
    {"POST", "agent/report", TOKEN_AGENT, .handle = handle_node_report, .body = BODY_JSON},
    {"GET", "agent/tasks", TOKEN_AGENT, .handle = handle_task_poll},
    {"PUT", "agent/tasks/{id}/parts/{n}", TOKEN_AGENT, .handle = handle_task_part,
     .body = BODY_BYTES, .is_slow = true},
    {"POST", "agent/tasks/{id}/result", TOKEN_AGENT, .handle = handle_task_result,
     .body = BODY_JSON},
    {0},
};

static const struct chore chores[] = {
    {"wakeups", 100 * MILLISECOND, wakeups_follow},
    {"leases", LEASES_REST, leases_keep},
    {"deleted records", SECOND, deleted_records_sweep},
    {0},
};

const struct area fleet_area = {endpoints, chores, fleet_metrics};
