// The thread that looks at the node, and tells the server what it has.
#pragma once

#include "agent/state.h"

/** From now on agent_report_soon and agent_processes may be called. */
struct error *reporter_open(struct agent *agent);
struct error *reporter_start(struct reporter *reporter);

// Once the agent is ending. Both accept NULL.
void reporter_stop(struct reporter *reporter);
void reporter_close(struct reporter *reporter);
