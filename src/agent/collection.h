// Carrying out one capture or diagnosis, up to its result in the spool.
#pragma once

#include "agent/spool.h"
#include "agent/state.h"
#include "console/task_spec.h"

struct collection {
    struct agent *agent;
    char id[LONGEST_TASK_ID + 1];
    struct task_spec spec;
    int64_t start; // by the server's clock
    uint64_t most_bytes;
    _Atomic bool is_cancelled;
    _Atomic bool has_let_go; // of its processes
};

/** Unless there is an error, the spool has noted the trace as its result. */
struct error *collection_run(struct collection *collection);
