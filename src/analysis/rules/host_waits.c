// A host that waits for a busy GPU loses nothing by that. It loses its lead: had it not waited, it
// would have queued more work, and so hidden up to as much of the idle time that follows.
#include "analysis/rules/evidence.h"
#include "base/words.h"

#define FOLLOWS_COPY_WITHIN 500000 // ns
#define LOOKAHEAD 64               // waits

/** A sync, or the call that starts a copy between host and GPU. */
struct host_wait {
    struct suspect suspect;
    uint32_t track;
    bool blocks;
    struct copy_route route;
};

struct host_waits {
    VECTOR(struct host_wait) list;
};

static int by_start(const void *left, const void *right)
{
    const struct host_wait *a = left, *b = right;
    if (a->suspect.span.start != b->suspect.span.start)
        return COMPARE(a->suspect.span.start, b->suspect.span.start);
    return COMPARE(a->blocks, b->blocks);
}

static void add_wait(struct evidence *evidence, struct host_waits *waits, struct host_wait wait)
{
    if (wait.track == evidence->main_track || wait.track == evidence->helper_track)
        evidence->failed |= !vector_push(&waits->list, wait);
}

static void list_waits(struct evidence *evidence, struct host_waits *waits)
{
    VECTOR_EACH (episode, &evidence->activity->episodes) {
        struct suspect suspect = suspect_of_episode(episode);
        // A free waits for the GPU first. The idle time within it is the allocator's.
        bool frees = episode->role == ROLE_ALLOCATION &&
                     CONTAINS(evidence_name(evidence, episode->symbol), "Free");
        suspect.limit -= frees ? spans_within(&evidence->starved, suspect.span) : 0;
        if (episode->role == ROLE_SYNC || (frees && suspect.limit))
            add_wait(evidence, waits, (struct host_wait){suspect, episode->track, true, {0}});
    }
    VECTOR_EACH (work, &evidence->activity->work) {
        struct copy_route route = copy_route_of(evidence, work);
        struct span call = {work->launch.start, work->launch.end};
        if (work->has_launch && (route.to_device || route.to_host))
            add_wait(
                evidence, waits,
                (struct host_wait){suspect_of_work(work, call), work->launch.track, false, route});
    }
    vector_sort(&waits->list, by_start);
}

/** A blocking copy is one call or, in torch, an asynchronous one and a sync in one operator. */
static bool awaits_copy(const struct host_wait *copy, const struct host_wait *sync)
{
    if (copy->blocks || !sync->blocks || sync->track != copy->track)
        return false;
    return sync->suspect.span.start == copy->suspect.span.start ||
           (sync->suspect.op == copy->suspect.op &&
            sync->suspect.span.start - copy->suspect.span.end < FOLLOWS_COPY_WITHIN);
}

/** Joins each copy with the sync that awaits it, and drops the copies that do not block. */
static void keep_blocking(struct host_waits *waits)
{
    struct host_wait *items = waits->list.items;
    size_t kept = 0;
    for (size_t next = 0; next < waits->list.count;) {
        struct host_wait wait = items[next++];
        if (next < waits->list.count && awaits_copy(&wait, &items[next])) {
            const struct suspect *sync = &items[next++].suspect;
            wait.suspect.span.end = MAX(wait.suspect.span.end, sync->span.end);
            wait.suspect.limit = span_length(wait.suspect.span);
            wait.blocks = true;
        }
        if (wait.blocks || wait.route.is_pageable)
            items[kept++] = wait;
    }
    waits->list.count = kept;
}

/** The lead lost in a wait would have lasted until the next wait of some length. */
static int64_t horizon(const struct host_waits *waits, size_t index)
{
    const struct host_wait *items = waits->list.items;
    size_t next = index + 1, limit = MIN(waits->list.count, next + LOOKAHEAD);
    while (next < limit && items[next].suspect.limit < items[index].suspect.limit / 4)
        next++;
    if (next == waits->list.count)
        return TIME_LIMIT;
    return MAX(items[next].suspect.span.start, items[index].suspect.span.end);
}

static struct suspects *list_for(struct evidence *evidence, const struct host_wait *wait)
{
    if (wait->route.to_host)
        return &evidence->syncs;
    if (wait->route.is_pageable)
        return &evidence->pageable_waits;
    bool copies = CONTAINS(evidence_name(evidence, wait->suspect.name), "Memcpy", "Memset");
    return copies || wait->route.to_device ? &evidence->copy_waits : &evidence->syncs;
}

/** The lead lost in a free is the allocator's too. Returns false if the wait is no free. */
static bool extend_free(struct suspects *allocations, size_t *next, struct span wait)
{
    struct suspect *items = allocations->list.items;
    while (*next < allocations->list.count && items[*next].span.start < wait.start)
        ++*next;
    if (*next == allocations->list.count || items[*next].span.start != wait.start)
        return false;
    items[*next].span.end = wait.end;
    return true;
}

void find_host_waits(struct evidence *evidence)
{
    SCOPED(vector) struct host_waits waits = {0};
    list_waits(evidence, &waits);
    keep_blocking(&waits);
    int64_t period = spans_length(&evidence->scope) / evidence_periods(evidence);
    for (size_t i = 0, allocation = 0; i < waits.list.count; i++) {
        struct suspect suspect = waits.list.items[i].suspect;
        suspect.span.end = MIN(horizon(&waits, i), time_add(suspect.span.end, period));
        if (!extend_free(&evidence->episodes[ROLE_ALLOCATION], &allocation, suspect.span))
            evidence_note(evidence, list_for(evidence, &waits.list.items[i]), suspect);
    }
}
