// A number that each step reports, and what can go wrong with it.
#pragma once

#include "analysis/rules/rule.h"

struct series {
    const struct rule *rule;
    const char *arg, *noun;
    const char *const *functions; // the line that calls one of these is blamed
    double spike_ratio;           // to the median
    bool may_overflow;            // in single steps, without harm
    const char *broken_title, *broken_advice, *spike_title, *spike_advice;
};

/** Adds a finding if the number is NaN or infinite in some step or, failing that, spikes. */
void examine_series(struct inquiry *inquiry, struct evidence *evidence,
                    const struct series *series);
