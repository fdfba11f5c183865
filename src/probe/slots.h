// Where to look in the probe's hash tables, which never grow and never delete a single key.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NEAR_SLOTS 1024
#define NEAR_ATTEMPTS 3

/**
 * The first attempts fall in one corner of the table. A training loop's few hundred keys then share
 * a few pages; spread over all of it, each lookup would miss the TLB.
 */
static inline size_t slot_for(uint64_t hash, size_t attempt, size_t slot_count)
{
    return attempt < NEAR_ATTEMPTS ? (hash + attempt) % NEAR_SLOTS : (hash + attempt) % slot_count;
}
