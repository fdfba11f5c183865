// Durations gathered by key, for their count, total, mean, median and extremes.
#pragma once

#include "analysis/median.h"
#include "base/map.h"
#include "base/table.h"

struct group {
    uint64_t key;
    int64_t total, min, max;
    VECTOR(int64_t) values;
    int64_t extra; // the caller's
};

/** Zeroed, it is empty. */
struct groups {
    VECTOR(struct group) list;
    struct map number_by_key;
    int64_t total;
};

/** The group lasts until the next call. NULL when out of memory. */
struct group *groups_add(struct groups *groups, uint64_t key, int64_t value);

/** NULL if there is none. */
struct group *groups_find(const struct groups *groups, uint64_t key);

void scoped_groups(struct groups *groups);

static inline struct cell group_median(struct group *group)
{
    return cell_time(median_of(group->values.items, group->values.count));
}

// clang-format off
#define GROUP_COLUMNS                                                                              \
    {"count", "Count"}, {"total_us", "Total"}, {"share", "Share"}, {"mean_us", "Mean"},            \
    {"median_us", "Median"}, {"min_us", "Min"}, {"max_us", "Max"}
// clang-format on

#define GROUP_CELLS(groups, group)                                                                 \
    cell_count((group)->values.count), cell_time((group)->total),                                  \
        cell_share((group)->total, (groups)->total),                                               \
        cell_time((group)->total / (int64_t)(group)->values.count), group_median(group),           \
        cell_time((group)->min), cell_time((group)->max)
