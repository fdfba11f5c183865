// Continuous profiling on this node, as the console's plans ask for it.
#pragma once

#include "agent/agent.h"

struct watching;

/** Called once the agent has joined. It may start threads of its own. */
struct error *watching_open(struct agent *agent, struct watching **out);

/** Called once agent_ending is true and no task runs. Accepts NULL. */
void watching_close(struct watching *watching);

/**
 * Does a task of type "watch" or "history", on a thread of the task's own, and soon returns. An
 * error fails the task. The result is sent at once and not kept on disk, so a task may come again.
 */
struct error *watching_run(struct watching *watching, const struct agent_task *task,
                           struct agent_result *result);

/** The `watch` member of the node's report, for the caller to release; NULL for null. */
json_t *watching_report(struct watching *watching);
