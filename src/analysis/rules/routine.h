// What a job does in every step, as against what makes one step slow.
#pragma once

#include "analysis/rules/evidence.h"

/**
 * Limits the suspects of each outlier to what a usual step has, leaving the rest to slow_step.
 * Returns what the finding must add to its figures: a clause, or "" if nothing was left out.
 */
const char *keep_routine(const struct evidence *evidence, struct suspects *suspects);
