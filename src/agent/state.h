// The agent's parts, for the files of this folder.
#pragma once

#include "agent/agent.h"
#include "agent/options.h"
#include "base/clock.h"

struct agent {
    const struct agent_options *options;
    _Atomic bool is_ending;
    _Atomic bool is_closing; // a little later: the last results have had their chance
    struct kube *kube;
    struct uplink *uplink;
    struct memory_guard *memory;
    struct spool *spool;
    struct reporter *reporter;
    struct courier *courier;
    struct tasks *tasks;
    struct watching *watching;
};

/** Sleeps for that long, or until the flag is set. */
void rest_unless(const _Atomic bool *flag, int64_t duration);
