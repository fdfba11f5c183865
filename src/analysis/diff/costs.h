// Where the time of one process went, within the stretches of its lane.
#pragma once

#include "analysis/diff/scope.h"

/** What a cost's own time is spent on. */
enum spending {
    SPENT_ON_HOST,
    SPENT_HELPING, // by another process of the rank, which matters only if it is waited for
    SPENT_ON_GPU,
    SPENT_CALLING_GPU, // an API call, which blocks when the GPU is behind
    SPENT_WAITING_FOR_GPU,
    SPENT_WAITING_FOR_OTHERS, // threads, processes or ranks
    SPENT_IDLE,               // by a thread that does not drive the job
    SPENDING_COUNT,
};

/** The events of one name on one track that were reached from one line. */
struct cost {
    uint32_t track, symbol;
    uint32_t place; // the innermost line of the user's own code, or else of any
    uint32_t owner; // of a built-in: the index of its caller's cost, plus 1
    uint32_t depth; // the least at which it was seen
    uint8_t kind;
    uint8_t spending;
    bool was_called;   // in the lane; `count` also has what was running when the recording began
    uint64_t identity; // of the host's events
    uint64_t count;
    int64_t total; // without the time inside a span of the same identity
    int64_t self;  // while no later span ran on its thread
};

struct costs {
    VECTOR(struct cost) list;
};

/** Gives equal numbers to the symbols that share a row of the diff. */
struct identifier {
    uint64_t (*identify)(void *context, uint32_t symbol, uint8_t kind);
    void *context;
};

/** Fills zeroed costs. */
struct error *costs_read(const struct scope *scope, const struct lane *lane, uint32_t process,
                         struct identifier identifier, struct costs *costs);

static inline void scoped_costs(struct costs *costs)
{
    vector_free(&costs->list);
}
