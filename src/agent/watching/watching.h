// Continuous profiling on a node: the watch that its plan wants, the stalls that this finds, and
// questions about its history. Any thread may call these functions.
#pragma once

#include "agent/agent.h"

struct watching;

/** Takes up the watch that ran before, without waiting for the server. */
struct error *watching_start(struct agent *agent, struct watching **out);

/** Call it once the agent is ending. Accepts NULL. */
void watching_stop(struct watching *watching);

/** Takes a task of type `watch` or `history`, at once. It has no result for the agent to send. */
void watching_take(struct watching *watching, const char *id, const char *type, const json_t *spec);

/** Ignores an id that it does not hold. */
void watching_cancel(struct watching *watching, const char *id);

/** Appends the ids of the tasks that it holds to an array, for the poll's `running`. */
void watching_list_tasks(struct watching *watching, json_t *ids);

/** The `watch` of the node's report, for the caller to release: JSON's null if there is none. */
json_t *watching_state(struct watching *watching);
