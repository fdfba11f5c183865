// The state of the node's GPUs and links, by the rules of `gputap diagnose`. No job is touched.
#pragma once

#include "agent/state.h"

struct health {
    bool is_faulty;
    json_t *reasons, *gpus; // as in a report
    json_t *gpus_by_pid;    // arrays of indexes
};

/** Replaces what a health, zeroed at first, has. A check that fails is one of its reasons. */
void health_check(struct agent *agent, struct health *health);

void scoped_health(struct health *health);
