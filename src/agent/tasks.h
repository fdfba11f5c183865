// Asking the server for tasks, and starting and cancelling them.
#pragma once

#include "agent/state.h"

/** Joins when it has to. Returns when the agent is to end, or the server will not have it. */
struct error *tasks_serve(struct agent *agent);

/** Stops those that run. Accepts NULL. */
void tasks_close(struct tasks *tasks);
