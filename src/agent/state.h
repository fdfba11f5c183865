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

/** For a loop that tries again after each failure. Zeroed to begin with. */
struct retry {
    int64_t wait;
    bool awaits_admin; // tries are then rarer, as each is an entry in the audit log
    char said[256];
};

/** Logs a failure, unless the last try had the same. Returns how long to wait before the next. */
int64_t retry_note(struct retry *retry, const struct agent *agent, const char *what,
                   const struct error *failure);

/** Sleeps for that long, or until the flag is set. */
void rest_unless(const _Atomic bool *flag, int64_t duration);
