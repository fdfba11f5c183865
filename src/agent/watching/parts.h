// The parts behind watching.h. Each `stop` accepts NULL, and is called once the agent is ending.
#pragma once

#include <limits.h>

#include "agent/agent.h"
#include "base/clock.h"

#define HISTORY_FOLDER "history" // the watch's store, in the agent's folder
#define CHILD_FOR_EVER (SECOND * 86400 * 365 * 100)

static inline void path_in_data(const struct agent *agent, const char *name, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%s", agent_data(agent), name);
}

// Tells the server of the watch's incidents that are hangs.

struct stall_reporter;

struct error *stall_reporter_start(struct agent *agent, struct stall_reporter **out);
void stall_reporter_wake(struct stall_reporter *reporter);
void stall_reporter_stop(struct stall_reporter *reporter);

/** A report as in stalled_job.h, of an incident.json. NULL if that cannot be understood. */
json_t *stall_describe(struct agent *agent, const json_t *incident);

// Keeps the wanted watch running.

struct keeper;

struct error *keeper_start(struct agent *agent, struct stall_reporter *reporter,
                           struct keeper **out);
void keeper_want(struct keeper *keeper, const char *task, const json_t *spec);
json_t *keeper_state(struct keeper *keeper);
void keeper_stop(struct keeper *keeper);

// Has questions about the history answered.

struct historian;

struct error *historian_start(struct agent *agent, struct historian **out);
void historian_ask(struct historian *historian, const char *task, const char *target);
void historian_cancel(struct historian *historian, const char *task);
void historian_list_tasks(struct historian *historian, json_t *ids);
void historian_stop(struct historian *historian);
