// Choosing among a job's processes by rank and by GPU.
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "process/target.h"

/** Lists such as 0-3,7; NULL for all. A process must be in both. */
struct process_filter {
    const char *ranks, *gpus;
};

bool filter_passes(const struct process_filter *filter, const struct target *target);

/** What the processes that did not pass had. It starts zeroed. */
struct filter_misses {
    VECTOR(int32_t) ranks;
    uint64_t gpus;
};

void filter_note_miss(struct filter_misses *misses, const struct target *target);

/** For when no process passed. */
struct error *filter_explain(const struct process_filter *filter, struct filter_misses *misses);

/** Keeps the targets that pass. An error, which says what there is, if none does. */
struct error *targets_filter(target_list *targets, const struct process_filter *filter);
