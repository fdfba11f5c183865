// The two sides of a comparison as a user names them, and what they come to.
#pragma once

#include "analysis/diff/diff.h"
#include "base/bytes.h"

struct diff_choice {
    const char *name; // of the trace
    const struct trace *trace;
    int32_t rank; // UNKNOWN for all
    bool has_step;
    int64_t step;
};

static inline struct diff_choice diff_choice_of(const char *name)
{
    return (struct diff_choice){.name = name, .rank = UNKNOWN, .step = UNKNOWN};
}

/** It points into the choice. */
static inline struct diff_side diff_side_of(const struct diff_choice *choice)
{
    return (struct diff_side){choice->trace, choice->rank, &choice->step, choice->has_step};
}

/** Also as the profiler names it: ProfilerStep#3. `option` is for the message. */
struct error *diff_parse_step(const char *option, const char *text, struct diff_choice *side);

/** For the sides that have no step: the baseline is the median one, the comparison the slowest. */
struct error *diff_choose_steps(const struct trace *trace, struct diff_choice *baseline,
                                struct diff_choice *comparison);

/** Fills a zeroed diff. Where nothing else tells the sides apart, it chooses their steps. */
struct error *diff_compare_choices(struct diff_choice *baseline, struct diff_choice *comparison,
                                   struct diff *diff);

const char *diff_choice_label(const struct diff_choice *side, struct buffer *text);
