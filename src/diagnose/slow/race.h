// One job's recorded processes, and what the parts of slow_judge know of them.
// docs/reference/slow-ranks.md defines the terms.
#pragma once

#include "analysis/comm/comm.h"
#include "analysis/counters/connections.h"
#include "analysis/counters/gpu_metrics.h"
#include "analysis/counters/ports.h"
#include "analysis/counters/scheduling.h"
#include "analysis/spans.h"
#include "diagnose/judges.h"

#define FEWEST_PERIODS 3
#define MOST_EXPLAINED                                                                             \
    64 // ranks and servers in one diagnosis, as each takes reading all its events

/** A step or, in a process without steps, the time from one collective's end to the next's. */
struct period {
    struct span span;
    int64_t wait; // in collectives, with no computation beside them
};

/** A pipeline's first and last stages have other work than those between. */
enum stage {
    HAS_EARLIER_STAGE = 1,
    HAS_LATER_STAGE = 2,
    STAGE_COUNT = 4,
};

struct runner {
    uint32_t process;
    uint32_t job; // equal for the processes of one job
    int32_t rank;
    bool has_steps, trains, has_gpu;
    unsigned stage; // enum stage
    VECTOR(struct period) periods;
    int64_t length, wait; // of all periods

    VECTOR(const struct comm_call *) calls; // by start
    int64_t behind;  // how much later than the middle rank it came, summed over its collectives
    int64_t unclear; // its time in collectives at which not all ranks were seen
};

/** What was sampled from outside, of all jobs. Each part is read when first needed. */
struct surroundings {
    struct scheduling scheduling;
    gpu_metrics_list gpus;
    connection_list connections;
    struct ports ports;
    bool has_gpus, has_network;
    size_t explained;
};

struct race {
    struct diagnosis *diagnosis;
    const struct trace *trace;
    const char *job; // may be NULL
    struct {
        struct runner *items;
        size_t count;
    } runners; // by rank
    struct comm comm;
    bool is_together; // the ranks were recorded during the same collectives
    struct surroundings *surroundings;
};

static inline int64_t runner_period(const struct runner *runner)
{
    return runner->length / (int64_t)MAX(runner->periods.count, 1);
}

static inline double runner_wait_share(const struct runner *runner)
{
    return runner->length ? (double)runner->wait / (double)runner->length : 0;
}

/** Whether there is enough of it to compare with other ranks. */
static inline bool runner_competes(const struct runner *runner)
{
    return runner->calls.count && runner->periods.count >= FEWEST_PERIODS && runner->length;
}

/** Fills the periods of a runner that has its calls. */
struct error *runner_measure(const struct trace *trace, struct runner *runner);

/** "Rank 2 on node-a" */
struct phrase runner_name(const struct race *race, const struct runner *runner);

/** Of the job's own thread that ran longest, in the mean period. All 0 if it was not sampled. */
struct cpu_use {
    bool is_known;
    int64_t running, runnable, throttled;
    double cores; // that it may run on
};

struct error *runner_cpu_use(const struct race *race, const struct runner *runner,
                             struct cpu_use *out);

struct table *arrivals_table_new(void);

/** Gathers the collectives, gives the runners their calls and periods, and adds their rows. */
struct error *arrivals_read(struct race *race);

// Each sets *found if it has explained why the job is slow.
struct error *stragglers_judge(struct race *race, bool *found);
struct error *transfers_judge(struct race *race, bool *found);

struct table *steps_table_new(void);

/** Adds the rows of the steps, and rules on the slow ones if `may_rule`. */
struct error *slow_steps_judge(struct race *race, bool may_rule);
