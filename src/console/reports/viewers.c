#include "console/reports/viewers.h"

#include "base/clock.h"
#include "base/lock.h"
#include "console/fleet/records.h"
#include "console/reports/order.h"
#include "console/reports/reader.h"

#define MOST_VIEWERS 4
#define TIME_UNUSED (600 * SECOND)
#define TIME_FAILED (10 * SECOND)

struct viewer {
    char id[BLOB_KEY_SIZE];
    json_int_t revision;
    // These are its opener's until it is settled, and then stay as they are.
    json_t *order;
    struct workspace *workspace;
    struct reader reader;
    struct error *failure;

    int users; // the pool is one, and its opener another
    bool is_settled;
    _Atomic bool is_retired;
    int64_t used_at, settled_at;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t settling = PTHREAD_COND_INITIALIZER;
static struct viewer *pool[MOST_VIEWERS];

// Whoever calls these holds the lock.

static void release(struct viewer *viewer)
{
    if (--viewer->users)
        return;
    scoped_reader(&viewer->reader);
    workspace_close(viewer->workspace);
    json_decref(viewer->order);
    error_free(viewer->failure);
    free(viewer);
}

static void retire(struct viewer **place)
{
    (*place)->is_retired = true;
    release(TAKE(*place));
}

static struct viewer **longest_unused(void)
{
    struct viewer **found = NULL;
    for (struct viewer **place = pool; place < pool + MOST_VIEWERS; place++)
        if (*place && (*place)->users == 1 && (!found || (*place)->used_at < (*found)->used_at))
            found = place;
    return found;
}

static void make_room(const struct console *console, uint64_t bytes)
{
    uint64_t limit = cache_limit(console);
    for (struct viewer **place;
         bytes <= limit && cache_used() + bytes > limit && (place = longest_unused());)
        retire(place);
}

static struct viewer **free_place(void)
{
    for (struct viewer **place = pool; place < pool + MOST_VIEWERS; place++)
        if (!*place)
            return place;
    struct viewer **place = longest_unused();
    if (place)
        retire(place);
    return place;
}

static struct viewer *borrow_known(const json_t *record)
{
    for (struct viewer **place = pool; place < pool + MOST_VIEWERS; place++) {
        struct viewer *viewer = *place;
        if (!viewer || strcmp(viewer->id, json_text(record, "id")) != 0)
            continue;
        if (viewer->revision < json_whole(record, "revision") ||
            (viewer->is_settled && viewer->failure &&
             clock_now() - viewer->settled_at > TIME_FAILED)) {
            retire(place);
            continue;
        }
        viewer->users++;
        viewer->used_at = clock_now();
        return viewer;
    }
    return NULL;
}

static struct error *check_wanted(void *context)
{
    const struct viewer *viewer = context;
    return viewer->is_retired ? error_new(ERROR_BUSY, "the record has changed; ask again") : NULL;
}

static void *open_viewer(void *context)
{
    struct viewer *viewer = context;
    struct tending tending = {check_wanted, viewer};
    viewer->failure = order_fetch(viewer->order, viewer->workspace, tending)
                          ?: reader_start(viewer->workspace, READER_SERVE, viewer->order, tending,
                                          &viewer->reader);
    if (viewer->failure) {
        scoped_reader(&viewer->reader);
        workspace_close(TAKE(viewer->workspace));
    }
    HOLD(&lock);
    viewer->is_settled = true;
    viewer->settled_at = clock_now();
    pthread_cond_broadcast(&settling);
    release(viewer);
    return NULL;
}

/** Takes over the order, unless it fails early. */
static struct error *borrow_new(struct console *console, const json_t *record, json_t **order,
                                struct viewer **out)
{
    struct viewer **place = free_place();
    if (!place)
        return error_new(ERROR_BUSY, "this server is busy showing %d other records; ask again",
                         MOST_VIEWERS);
    make_room(console, order_bytes(*order));
    SCOPED(workspace) struct workspace *workspace = NULL;
    struct error *error = workspace_open(console, order_bytes(*order), false, &workspace);
    struct viewer *viewer = error ? NULL : malloc(sizeof(*viewer));
    if (!viewer)
        return error ?: error_no_memory();
    *viewer = (struct viewer){.revision = json_whole(record, "revision"),
                              .order = TAKE(*order),
                              .workspace = TAKE(workspace),
                              .users = 1,
                              .used_at = clock_now()};
    snprintf(viewer->id, sizeof(viewer->id), "%s", json_text(record, "id"));
    pthread_t opener;
    int failure = pthread_create(&opener, NULL, open_viewer, viewer);
    if (failure) {
        release(viewer);
        return error_os(failure, "cannot start a thread");
    }
    pthread_detach(opener);
    viewer->users += 2;
    *out = *place = viewer;
    return NULL;
}

struct error *viewer_borrow(struct console *console, struct db *db, const json_t *record,
                            struct viewer **out)
{
    pthread_mutex_lock(&lock);
    *out = borrow_known(record);
    pthread_mutex_unlock(&lock);
    SCOPED(json_t) json_t *order = NULL;
    struct error *error = *out ? NULL : order_make(db, json_text(record, "id"), &order);
    if (error || *out)
        return error;
    HOLD(&lock);
    return (*out = borrow_known(record)) ? NULL : borrow_new(console, record, &order, out);
}

void viewer_give_back(struct viewer *viewer)
{
    HOLD(&lock);
    if (viewer)
        release(viewer);
}

struct error *viewer_await(struct viewer *viewer, int64_t patience, const struct reader **reader)
{
    int64_t end = clock_now() + patience;
    struct timespec deadline = timespec_of(end);
    HOLD(&lock);
    while (!viewer->is_settled &&
           pthread_cond_clockwait(&settling, &lock, CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    const struct error *failure = viewer->is_settled ? viewer->failure : NULL;
    *reader = viewer->is_settled && !failure ? &viewer->reader : NULL;
    if (!failure)
        return NULL;
    struct error *error = error_new(failure->code == ERROR_BUSY ? ERROR_BUSY : ERROR_UNSUPPORTED,
                                    "%s", failure->message);
    error->is_private = failure->is_private && error->code != ERROR_NO_MEMORY;
    return error;
}

void viewer_retire(struct viewer *viewer)
{
    HOLD(&lock);
    for (struct viewer **place = pool; place < pool + MOST_VIEWERS; place++)
        if (*place == viewer)
            return retire(place);
}

void viewers_make_room(const struct console *console, uint64_t bytes)
{
    HOLD(&lock);
    make_room(console, bytes);
}

static struct viewer *borrow_unless_idle(struct viewer **place)
{
    HOLD(&lock);
    if (*place && clock_now() - (*place)->used_at > TIME_UNUSED)
        retire(place);
    if (*place)
        (*place)->users++;
    return *place;
}

struct error *viewers_tidy(struct db *db)
{
    for (struct viewer **place = pool; place < pool + MOST_VIEWERS; place++) {
        SCOPED(viewer) struct viewer *viewer = borrow_unless_idle(place);
        SCOPED(json_t) json_t *record = NULL;
        SCOPED(error)
        struct error *error = viewer ? record_find_brief(db, NULL, viewer->id, &record) : NULL;
        if (error && error->code != ERROR_NOT_FOUND)
            return TAKE(error);
        if (error)
            viewer_retire(viewer);
    }
    return NULL;
}

size_t viewers_count(void)
{
    HOLD(&lock);
    size_t count = 0;
    for (size_t i = 0; i < MOST_VIEWERS; i++)
        count += pool[i] != NULL;
    return count;
}
