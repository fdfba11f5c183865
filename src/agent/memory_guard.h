// Keeps the resident memory of the agent and all its descendants within one limit. The work is in
// agent_run_child.
#pragma once

#include "agent/state.h"

struct error *memory_guard_open(uint64_t limit, struct memory_guard **out);

/** Accepts NULL. */
void memory_guard_close(struct memory_guard *guard);
