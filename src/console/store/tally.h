// What this replica has asked of its stores, for /metrics.
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/error.h"

struct tally {
    _Atomic uint64_t operations, failures, retries, nanoseconds;
};

extern struct tally database_tally, blobs_tally;

/** Returns `error`. */
static inline struct error *tally_count(struct tally *tally, int64_t start, struct error *error)
{
    tally->operations++;
    tally->failures += error && error->code != ERROR_NOT_FOUND;
    tally->nanoseconds += clock_now() - start;
    return error;
}
