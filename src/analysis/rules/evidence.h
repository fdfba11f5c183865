// What the rules know of one process. Nearly all of it comes from the shared pass, activity.h.
#pragma once

#include "analysis/rules/ledger.h"
#include "analysis/steps/figures.h"

#define NO_TRACK UINT32_MAX

struct evidence {
    const struct trace *trace;
    uint32_t process;
    const struct activity *activity;
    struct step_figures_list steps; // the whole ones
    struct spans scope;             // the time that is judged: the steps, or else all activity
    bool has_gpu;
    struct span gpu_span;  // from its first work to its last
    bool computes;         // on the host; known only if it has collectives and no GPU
    uint32_t main_track;   // the thread that drives the job, or NO_TRACK
    uint32_t helper_track; // autograd's or another that launches much; else main_track

    // The pools of the ledger, which are disjoint and within the scope.
    struct spans starved;      // the GPU has nothing to run. Without a GPU, all but `exposed`
    struct spans queued;       // the GPU has work, and does not start it
    struct spans exposed;      // collectives and host copies with no computation beside them
    struct spans slow_compute; // matrix products off the Tensor Cores

    // As they were before any claim.
    struct spans idle;             // starved and queued
    struct spans collective_waits; // the part of `exposed` that is in collectives

    struct suspects
        episodes[ROLE_COUNT]; // but for syncs, and input only where the job waits for it
    struct suspects gaps;     // of starvation, each with the work that ended it
    struct suspects collectives, slow_products;
    struct suspects pageable_copies, pinned_copies;    // on the GPU
    struct suspects syncs, pageable_waits, copy_waits; // on the host, each with the time after it
    uint64_t kernel_count;
    int64_t kernel_time;
    bool failed;         // memory ran out
    struct error *error; // of a rule that could not read the trace
};

/** Fills `evidence`, which has its trace and process and is otherwise zeroed. */
struct error *evidence_gather(struct evidence *evidence);
void scoped_evidence(struct evidence *evidence);

/** Whether it is Python's import. A whole run begins with those, and they are not the job's work.
 */
bool is_import(const struct symbol *symbol);

// The parts of evidence_gather.
void find_threads(struct evidence *evidence);
void find_host_waits(struct evidence *evidence);

/** Fills the pools and suspects that come from the GPU. Returns the span of its activity. */
struct span find_gpu_time(struct evidence *evidence);

/** What a total is divided by: the number of steps, or 1. */
static inline int64_t evidence_periods(const struct evidence *evidence)
{
    return MAX(evidence->steps.rows.count, 1);
}

static inline void evidence_note(struct evidence *evidence, struct suspects *suspects,
                                 struct suspect suspect)
{
    evidence->failed |= !vector_push(&suspects->list, suspect);
}

static inline const char *evidence_name(const struct evidence *evidence, uint32_t symbol)
{
    return evidence->trace->symbols.items[symbol].name;
}

struct copy_route {
    bool to_device, to_host, is_pageable;
};

struct copy_route copy_route_of(const struct evidence *evidence, const struct gpu_work *work);
