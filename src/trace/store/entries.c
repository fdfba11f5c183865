// What callers tell the store, passed to the segments whose time it concerns.
#include "base/clock.h"
#include "trace/store/state.h"

// The low bits of a step's times are noise that would fill most of the store. Powers of two suit
// the encoding of events.
#define COARSEST_GRAIN 16384
#define FINEST_GRAIN 1024
#define LEAST_GRAINS_IN_STEP 128

static struct subject *subject_of(const struct store *store, uint32_t handle)
{
    size_t count = vector_count_up_to(&store->subjects, handle, handle);
    struct subject *subject = count ? &store->subjects.items[count - 1] : NULL;
    return subject && subject->handle == handle ? subject : NULL;
}

/** NULL if that time's segment is finished, or there is none. */
static struct draft *draft_at(const struct store *store, int64_t time)
{
    for (size_t i = store->draft_count; i-- > 0;)
        if (store->drafts[i]->start <= time)
            return store->drafts[i];
    return NULL;
}

/** Counts the event as lost if it has no segment. */
static struct draft *draft_for_event(struct store *store, int64_t time)
{
    store_make_room(store);
    struct draft *draft = draft_at(store, time);
    store->lost += !draft;
    return draft;
}

static void describe(struct store *store, struct subject *subject,
                     const struct store_process *process)
{
    subject_describe(subject, process);
    if (newest_draft(store))
        draft_describe(newest_draft(store), subject);
}

uint32_t store_begin_process(struct store *store, const struct store_process *process)
{
    HOLD(&store->lock);
    if (vector_push(&store->subjects, (struct subject){.handle = store->last_handle + 1}))
        describe(store, vector_last(&store->subjects), process);
    return ++store->last_handle;
}

void store_update_process(struct store *store, uint32_t handle, const struct store_process *process)
{
    HOLD(&store->lock);
    struct subject *subject = subject_of(store, handle);
    if (subject)
        describe(store, subject, process);
}

void store_end_process(struct store *store, uint32_t handle)
{
    HOLD(&store->lock);
    struct subject *subject = subject_of(store, handle);
    if (!subject)
        return;
    subject_free(subject);
    memmove(subject, subject + 1, (vector_last(&store->subjects) - subject) * sizeof(*subject));
    store->subjects.count--;
}

void store_status(struct store *store, uint32_t handle, enum store_source source,
                  enum source_status status, const char *reason)
{
    HOLD(&store->lock);
    struct subject *subject = subject_of(store, handle);
    if (subject && subject_set_status(subject, source, status, reason) && newest_draft(store))
        draft_source(newest_draft(store), subject, source, 0);
}

void store_dropped(struct store *store, uint32_t handle, enum store_source source, uint64_t count)
{
    HOLD(&store->lock);
    const struct subject *subject = subject_of(store, handle);
    if (subject && count && newest_draft(store))
        draft_source(newest_draft(store), subject, source, count);
    else if (subject)
        store->lost += count;
}

void store_device(struct store *store, uint32_t handle, int32_t device, const char *name)
{
    HOLD(&store->lock);
    struct subject *subject = subject_of(store, handle);
    const struct device_name *named = subject ? subject_name_device(subject, device, name) : NULL;
    if (named && newest_draft(store))
        draft_device(newest_draft(store), subject, named);
}

void store_observed(struct store *store, uint32_t handle, enum store_source source, int64_t from,
                    int64_t to)
{
    HOLD(&store->lock);
    const struct subject *subject = subject_of(store, handle);
    for (size_t i = 0; subject && i < store->draft_count; i++) {
        struct draft *draft = store->drafts[i];
        if (MAX(from, draft->start) < MIN(to, draft->end))
            draft_observed(draft, subject, source, MAX(from, draft->start), MIN(to, draft->end));
    }
}

void store_sample(struct store *store, uint32_t handle, const struct store_sample *sample)
{
    uint64_t digest = stack_digest(sample);
    HOLD(&store->lock);
    const struct subject *subject = subject_of(store, handle);
    struct draft *draft = subject ? draft_for_event(store, sample->time) : NULL;
    if (draft)
        draft_sample(draft, subject, sample, digest);
}

void store_step(struct store *store, uint32_t handle, int64_t start, int64_t end)
{
    HOLD(&store->lock);
    struct subject *subject = subject_of(store, handle);
    if (!subject)
        return;
    int64_t grain = COARSEST_GRAIN;
    while (grain > FINEST_GRAIN && grain * LEAST_GRAINS_IN_STEP > end - start)
        grain /= 2;
    start -= start % grain;
    end -= end % grain;
    // A coarser grain must not make it overlap the step before.
    if (start < subject->last_step_end && subject->last_step_end - start < grain)
        start = subject->last_step_end;
    subject->last_step_end = end;
    struct draft *draft = draft_for_event(store, end);
    if (draft)
        draft_step(draft, subject, start, end);
    subject->steps++;
}

void store_level(struct store *store, uint32_t handle, int32_t device, const char *name,
                 const char *unit, int64_t time, double value)
{
    HOLD(&store->lock);
    struct subject *subject = subject_of(store, handle);
    const struct level *level =
        subject ? subject_set_level(subject, device, name, unit, value) : NULL;
    struct draft *draft = newest_draft(store);
    // The level that a segment began with has its first millisecond.
    if (level && draft)
        draft_level(draft, subject, level, MAX(time, draft->start + MILLISECOND));
}
