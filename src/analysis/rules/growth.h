// Saying what `diff` found to have grown.
#pragma once

#include "analysis/diff/diff.h"
#include "analysis/rules/rule.h"

/** Compares finding->step with any baseline's, says the cause if any, and blames its line. */
struct error *explain_growth(const struct trace *trace, struct finding *finding,
                             struct diff_cause *cause);

/** Whether the cause is code that is new or runs more often, and not the same calls taking longer.
 */
bool is_added_work(const struct diff_cause *cause);
