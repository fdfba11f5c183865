// What some periods of a process do that others, or those of a peer, do not.
#pragma once

#include "analysis/calls/roles.h"
#include "analysis/diff/scope.h"
#include "diagnose/slow/race.h"

/** Times are of a mean period. */
struct difference {
    const char *cause;     // as a culprit's
    struct phrase summary; // follows a colon in a title; empty for the cause "unknown"
    const char *advice;
    struct buffer evidence; // sentences, each with a space before it
    uint32_t place;         // a symbol, or 0
    enum role role;
    bool is_new_work;    // rather than the same work taking longer, as it does on a busy host
    bool is_computation; // operators or kernels
    double ratio;        // of the times of what is to blame
    double added_calls;  // each of which the probe made slower
};

/** `wanted` is NULL for all periods, or has an entry for each. */
struct side_of_difference {
    const struct runner *runner;
    const bool *wanted;
};

/** Fills a zeroed difference with what accounts for `excess`. */
struct error *difference_find(const struct trace *trace, struct side_of_difference usual,
                              struct side_of_difference slow, int64_t excess,
                              struct difference *out);

/** Whether what the probe adds to each call may be most of `excess`. */
static inline bool difference_may_be_probe(const struct difference *difference, int64_t excess)
{
    const double call_cost = 500; // ns
    return difference->added_calls * call_cost > (double)excess / 2;
}

static inline void scoped_difference(struct difference *difference)
{
    buffer_free(&difference->evidence);
}

/** Replaces the cause, if the late rank's GPU or CPU explains `excess` better than its code. */
struct error *difference_consider_hardware(const struct race *race, const struct runner *peer,
                                           const struct runner *late, int64_t excess,
                                           struct difference *difference);

/** Adds the ruling, with the location and advice of the difference. */
void difference_rule(const struct race *race, struct ruling ruling,
                     const struct difference *difference);

/** Adds the culprit, with the stack that leads to the place. */
struct error *difference_blame(const struct race *race, uint32_t process, int64_t lost,
                               const struct difference *difference);

/** The share of the process's time that samples from outside found in the place's function. */
struct error *sampled_share(const struct trace *trace, uint32_t process, uint32_t place,
                            double *out);
