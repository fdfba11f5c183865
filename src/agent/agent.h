// What the parts of `gputap agent` share. Any thread may call these functions.
#pragma once

#include "base/bytes.h"
#include "watch/child.h"

struct agent;
struct kube;

const char *agent_node(const struct agent *agent);

/** Its own folder, which exists. Keep to a name of your own in it. */
const char *agent_data(const struct agent *agent);

/** NULL without Kubernetes. */
struct kube *agent_kube(struct agent *agent);

/** A line for its log. */
PRINTF_LIKE(2) void agent_say(const struct agent *agent, const char *format, ...);

/** Becomes true when the agent is to end. */
const _Atomic bool *agent_ending(const struct agent *agent);

/**
 * One try at /api/v1/PATH, as this node. An answer that is not 2xx is an error with the server's
 * words: ERROR_BUSY if a later try may succeed. `body` and `answer` may be NULL.
 */
struct error *agent_ask(struct agent *agent, const char *method, const char *path,
                        const json_t *body, json_t **answer);

/** The same with bytes for a body. */
struct error *agent_send(struct agent *agent, const char *method, const char *path,
                         const void *body, size_t size, json_t **answer);

/** Has the node's report sent now, as something in it has changed. */
void agent_report_soon(struct agent *agent);

/** The processes of the last report, as there. For the caller to release. */
json_t *agent_processes(struct agent *agent);

/** The server's clock less ours, in nanoseconds. */
int64_t agent_clock_offset(struct agent *agent);

/** Raises the limit of memory for as long as a watch runs, to 2 GB at most. 0 ends that. */
void agent_allow_memory(struct agent *agent, uint64_t bytes);

/**
 * child_run, within the agent's limit of memory. Near that the largest child is asked to finish,
 * and at it killed. *was_short then becomes true, whether or not there is an error.
 */
struct error *agent_run_child(struct agent *agent, const struct child *child, json_t **output,
                              bool *was_short);

/** For a loop that tries again after each failure. Zeroed to begin with. */
struct retry {
    int64_t wait;
    bool awaits_admin; // tries are then rarer, as each is an entry in the audit log
    char said[256];
};

/** Logs a failure, unless the last try had the same. Returns how long to wait before the next. */
int64_t retry_note(struct retry *retry, const struct agent *agent, const char *what,
                   const struct error *failure);
