// When segments begin, go to the disk and end.
#include "base/clock.h"
#include "trace/store/state.h"

#define SMALLEST_STORE 1000000
#define LONGEST_SEGMENT (3600 * SECOND)
#define SEGMENTS_PER_AGE 8
#define MOST_DRAFT_MEMORY (24 << 20)
#define WAIT_FOR_LATE_EVENTS (15 * SECOND)
#define FLUSH_INTERVAL (5 * SECOND)
#define EAGER_START (60 * SECOND) // somebody is likely to be looking, so every tending flushes
#define CLOCK_STEP (100 * MILLISECOND)
#define CLOCK_LEAP (60 * SECOND)
#define TIME_IN_DOUBT (600 * SECOND)
#define TIME_TO_OPEN (2 * SECOND)

static struct store_clock read_clocks(const struct store *store)
{
    if (store->made_up)
        return *store->made_up;
    // Being put off between the two readings must not look like a step of the clock.
    for (;;) {
        struct store_clock clock = {clock_now(), clock_read(CLOCK_REALTIME)};
        if (clock_now() - clock.now < MILLISECOND)
            return clock;
    }
}

static void hand_on(struct store *store, struct draft *draft, int64_t now, bool is_last)
{
    if (store->lost > store->lost_and_noted && draft == newest_draft(store)) {
        trace_writer_lost(draft->writer, store->lost - store->lost_and_noted,
                          "the store's disk was full or too slow, or they came too late");
        store->lost_and_noted = store->lost;
    }
    draft_flush(draft, now);
    draft->bytes_handed += draft->bytes.size;
    disk_append(store->disk, (struct trace_anchor){0, draft->start, draft->wall_start},
                &draft->bytes, is_last);
}

static void flush(struct store *store, int64_t now)
{
    for (size_t i = 0; i < store->draft_count; i++)
        hand_on(store, store->drafts[i], now, false);
    store->flushed = now;
}

static void finish_oldest(struct store *store, int64_t now)
{
    hand_on(store, store->drafts[0], now, true);
    draft_free(store->drafts[0]);
    store->draft_count--;
    for (size_t i = 0; i < store->draft_count; i++)
        store->drafts[i] = store->drafts[i + 1];
}

static void finish_all(struct store *store, int64_t now)
{
    while (store->draft_count)
        finish_oldest(store, now);
}

static void begin_segment(struct store *store, int64_t now)
{
    int64_t start = whole_milliseconds(now);
    if (store->draft_count)
        newest_draft(store)->end = start = MAX(start, newest_draft(store)->start + MILLISECOND);
    if (store->draft_count == MOST_DRAFTS)
        finish_oldest(store, now);
    struct draft *draft =
        disk_is_behind(store->disk) ? NULL : draft_new(start, start + store->wall_offset);
    if (!draft) {
        finish_all(store, now);
        return;
    }
    store->drafts[store->draft_count++] = draft;
    VECTOR_EACH (subject, &store->subjects) {
        draft_describe(draft, subject);
        VECTOR_EACH (level, &subject->levels)
            draft_level(draft, subject, level, start);
    }
    flush(store, MAX(now, start));
}

void store_make_room(struct store *store)
{
    const struct draft *draft = newest_draft(store);
    if (draft &&
        (draft->bytes_handed + draft->bytes.size >= disk_segment_size(store->disk) ||
         draft_footprint(draft) >= MOST_DRAFT_MEMORY || trace_writer_failure(draft->writer)))
        begin_segment(store, read_clocks(store).now);
}

/** A segment has one anchor, so it ends when the wall clock is set or the host has slept. */
static bool follow_wall_clock(struct store *store, struct store_clock clock)
{
    int64_t offset = whole_milliseconds(clock.wall - clock.now);
    int64_t step = offset - store->wall_offset;
    if (llabs(step) < CLOCK_STEP)
        return false;
    if (step > CLOCK_LEAP)
        store->wall_in_doubt_until = clock.now + TIME_IN_DOUBT;
    store->wall_offset = offset;
    return true;
}

static void tidy(struct store *store, struct store_clock clock)
{
    // A clock that is wrong for a moment must not make all of the history too old.
    disk_tidy(store->disk,
              clock.now < store->wall_in_doubt_until ? 0 : clock.wall - store->limits.age);
}

static void advance(struct store *store)
{
    HOLD(&store->lock);
    struct store_clock clock = read_clocks(store);
    int64_t longest = MIN(LONGEST_SEGMENT, MAX(store->limits.age / SEGMENTS_PER_AGE, SECOND));
    bool flush_is_due =
        clock.now - store->flushed >= FLUSH_INTERVAL || clock.now - store->opened < EAGER_START;
    if (follow_wall_clock(store, clock) || !store->draft_count ||
        clock.now - newest_draft(store)->start >= longest ||
        disk_has_lost(store->disk, newest_draft(store)->start))
        begin_segment(store, clock.now);
    else if (disk_is_behind(store->disk))
        finish_all(store, clock.now);
    else if (flush_is_due)
        flush(store, clock.now);
    while (store->draft_count && store->drafts[0]->end <= clock.now - WAIT_FOR_LATE_EVENTS)
        finish_oldest(store, clock.now);
    store_make_room(store);
    if (flush_is_due || store->flushed == clock.now)
        tidy(store, clock);
}

void store_tend(struct store *store)
{
    advance(store);
    if (store->made_up)
        disk_wait(store->disk, true, INT64_MAX);
}

bool store_sync(struct store *store, int64_t deadline)
{
    {
        HOLD(&store->lock);
        if (!disk_is_behind(store->disk))
            flush(store, read_clocks(store).now);
    }
    return disk_wait(store->disk, false, deadline);
}

struct store_health store_health(struct store *store)
{
    HOLD(&store->lock);
    struct store_health health = disk_health(store->disk);
    health.lost_events = store->lost;
    return health;
}

struct error *store_open_made_up(const char *folder, struct store_limits limits,
                                 const struct store_clock *made_up, struct store **out)
{
    if (limits.bytes < SMALLEST_STORE)
        return error_new(ERROR_USAGE, "--max-size is too small for a store; give at least 1MB");
    SCOPED(memory) struct store *store = malloc(sizeof(*store));
    if (!store)
        return error_no_memory();
    *store = (struct store){.limits = limits, .made_up = made_up, .wall_in_doubt_until = INT64_MIN};
    pthread_mutex_init(&store->lock, NULL);
    struct store_clock clock = read_clocks(store);
    store->opened = clock.now;
    store->wall_offset = whole_milliseconds(clock.wall - clock.now);
    struct error *error = disk_open(folder, limits, &store->disk);
    if (error)
        return error;
    store_tend(store);
    disk_wait(store->disk, false, clock_now() + TIME_TO_OPEN);
    *out = TAKE(store);
    return NULL;
}

struct error *store_open(const char *folder, struct store_limits limits, struct store **out)
{
    return store_open_made_up(folder, limits, NULL, out);
}

struct error *store_close(struct store *store)
{
    struct store_clock clock = read_clocks(store);
    finish_all(store, clock.now);
    tidy(store, clock);
    struct error *error = disk_close(store->disk);
    VECTOR_EACH (subject, &store->subjects)
        subject_free(subject);
    vector_free(&store->subjects);
    free(store);
    return error;
}
