// Which processes were recorded together. A profiler that repeats writes several files for a rank.
#pragma once

#include "analysis/rules/rule.h"

/** Processes that communicate, one for each rank. */
struct cohort {
    VECTOR(const struct subject *) list;
};

/** Visits each cohort of two or more. Returns why ranks could not be compared, or NULL. */
const char *cohorts_visit(struct inquiry *inquiry,
                          void (*visit)(struct inquiry *inquiry, struct cohort *cohort));
