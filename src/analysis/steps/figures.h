// Where each step's time went, and whether it was slow for its kind: the rows of `stats -r steps`.
#pragma once

#include "analysis/activity.h"

struct step_figures {
    const struct event *step;
    // Of the work that the step launched, whenever it ran. Each GPU counts for itself.
    int64_t gpu[WORK_CLASS_COUNT], gpu_busy;
    int64_t exposed_communication; // with none of the step's compute beside it
    uint64_t kernels;
    int64_t host[ROLE_COUNT]; // time inside episodes
    int64_t tokens, requests; // UNKNOWN if not recorded
    int64_t usual;            // the median of the whole steps like it; 0 if there are too few
    bool is_outlier;
};

struct step_figures_list {
    VECTOR(struct step_figures) rows; // as in activity->steps
};

/** Fills a zeroed list. Cheap once the process's activity has been read. */
struct error *step_figures_read(const struct trace *trace, uint32_t process,
                                struct step_figures_list *list);

/** Sets `usual` and `is_outlier`. False when out of memory. */
bool mark_outliers(const struct trace *trace, struct step_figures_list *list);

static inline void scoped_step_figures_list(struct step_figures_list *list)
{
    vector_free(&list->rows);
}
