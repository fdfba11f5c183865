// What this replica has asked of its stores, for /metrics.
#pragma once

#include <stdint.h>

#include "base/clock.h"
#include "base/error.h"

struct tally {
    _Atomic uint64_t operations, failures, retries, nanoseconds;
};

extern struct tally database_tally, blobs_tally;

/** Returns `error`, made private if it is a store's failure, which says where that store is. */
static inline struct error *tally_count(struct tally *tally, int64_t start, struct error *error)
{
    tally->operations++;
    tally->failures += error && error->code != ERROR_NOT_FOUND;
    tally->nanoseconds += clock_now() - start;
    if (error &&
        (error->code == ERROR_BUSY || error->code == ERROR_FAILED || error->code == ERROR_OS))
        error->is_private = true;
    return error;
}
