// What store.c, which begins and ends segments, shares with entries.c, which fills them.
#pragma once

#include "base/lock.h"
#include "trace/store/disk.h"
#include "trace/store/draft.h"

#define MOST_DRAFTS 3

struct store {
    pthread_mutex_t lock;
    struct store_limits limits;
    const struct store_clock *made_up;
    struct disk *disk;

    VECTOR(struct subject) subjects; // by handle, which rises
    uint32_t last_handle;

    // Oldest first. Events come late, so one that has ended stays a while. None while the disk is
    // behind.
    struct draft *drafts[MOST_DRAFTS];
    size_t draft_count;

    int64_t opened, flushed;
    int64_t wall_offset; // from clock_now() to the time since 1970
    int64_t wall_in_doubt_until;
    uint64_t lost, lost_and_noted;
};

static inline struct draft *newest_draft(const struct store *store)
{
    return store->draft_count ? store->drafts[store->draft_count - 1] : NULL;
}

/** Begins a new segment if the newest is full. The caller has the lock. */
void store_make_room(struct store *store);
