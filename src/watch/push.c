// Pushes each interval of the history once. The store is the queue, so an outage takes no memory.
#include <stdatomic.h>

#include "base/clock.h"
#include "base/errand.h"
#include "watch/part.h"
#include "watch/push_client.h"
#include "watch/push_profiles.h"

#define SHORTEST_INTERVAL SECOND
#define LONGEST_INTERVAL (600 * SECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define LONGEST_BACKLOG (3000 * SECOND) // Pyroscope refuses what is older than an hour
#define TIME_TO_SYNC (2 * SECOND)
#define TIME_TO_ABORT (1500 * MILLISECOND) // libcurl looks at the deadline once a second
#define MOST_LATENESS (3 * SECOND) // of a thread on a busy machine, which is not stuck for that
#define NAP (200 * MILLISECOND)
#define NEVER INT64_MAX

// Samples reach the store a little after their time.
#define LEAST_DELAY (2 * SECOND)
#define MOST_DELAY (5 * SECOND)

struct push {
    const struct watch_options *options;
    struct store *store;
    struct push_client *client;
    struct errand *errand;
    _Atomic int64_t deadline; // NEVER until it is to stop

    int64_t read_until;        // since 1970
    push_profile_list waiting; // of the interval that ends then
    int64_t pause;             // after the last failure; 0 if all is well
    bool has_told_of_refusal, has_skipped;
};

static int64_t wall_now(void)
{
    return clock_read(CLOCK_REALTIME);
}

static struct error *read_until(struct push *push, int64_t end)
{
    if (!store_sync(push->store, MIN(clock_now() + TIME_TO_SYNC, push->deadline)))
        return error_new(ERROR_FAILED, "cannot push while the store cannot be written");
    struct error *error =
        push_profiles_read(push->options->folder, push->read_until, end, &push->waiting);
    if (!error)
        push->read_until = end;
    return error;
}

static struct error *send_waiting(struct push *push)
{
    for (; push->waiting.count; push_profiles_drop_last(&push->waiting)) {
        struct push_profile *profile = vector_last(&push->waiting);
        SCOPED(error)
        struct error *error = push_client_post(push->client, buffer_string(&profile->query),
                                               &profile->pprof, &push->deadline);
        if (error && error->code != ERROR_FORMAT)
            return TAKE(error);
        if (error && !push->has_told_of_refusal)
            push->options->say("gputap: %s; such profiles are left out", error->message);
        push->has_told_of_refusal |= error != NULL;
        if (push->pause)
            push->options->say("gputap: pushing again%s",
                               push->has_skipped ? ", from 50 minutes ago; the store has the rest"
                                                 : "");
        push->pause = 0;
        push->has_skipped = false;
    }
    return NULL;
}

/** Intervals end on multiples of their length, so that those of several hosts agree. */
static int64_t next_end(const struct push *push)
{
    int64_t interval = push->options->push.interval;
    return push->read_until - push->read_until % interval + interval;
}

static void keep_near_present(struct push *push)
{
    int64_t now = wall_now();
    if (push->read_until < now - LONGEST_BACKLOG) {
        push_profiles_free(&push->waiting);
        push->read_until = now - LONGEST_BACKLOG;
        push->has_skipped = push->pause;
    }
    push->read_until = MIN(push->read_until, now); // the clock may be set back
}

/** Sends what waits, and the whole intervals up to that time since 1970. */
static struct error *catch_up(struct push *push, int64_t until)
{
    keep_near_present(push);
    struct error *error = send_waiting(push);
    while (!error && next_end(push) <= until && clock_now() < push->deadline)
        error = read_until(push, next_end(push)) ?: send_waiting(push);
    return error;
}

static void push_the_rest(struct push *push)
{
    int64_t end = wall_now() + MILLISECOND;
    SCOPED(error) struct error *error = catch_up(push, end);
    if (!error && next_end(push) <= end)
        error = error_new(ERROR_FAILED, "no time is left to push");
    if (!error)
        error = read_until(push, end) ?: send_waiting(push);
    if (error)
        push->options->say("gputap: the last profiles are only in the store: %s", error->message);
}

static void keep_pushing(void *context)
{
    struct push *push = context;
    int64_t delay = MIN(MAX(push->options->push.interval, LEAST_DELAY), MOST_DELAY);
    for (int64_t next_try = 0; push->deadline == NEVER; clock_sleep(NAP)) {
        if (clock_now() < next_try)
            continue;
        SCOPED(error) struct error *error = catch_up(push, wall_now() - delay);
        if (!error || push->deadline != NEVER)
            continue;
        if (!push->pause)
            push->options->say("gputap: %s; it is tried again", error->message);
        push->pause = MIN(MAX(2 * push->pause, SECOND), LONGEST_PAUSE);
        next_try = clock_now() + push->pause;
    }
    push_the_rest(push);
}

static struct error *check(const struct watch_options *options)
{
    if (!options->push.url)
        return NULL;
    if (options->push.interval < SHORTEST_INTERVAL || options->push.interval > LONGEST_INTERVAL)
        return error_new(ERROR_USAGE, "--push-interval takes from 1s to 10m");
    SCOPED(push_client) struct push_client *client = NULL;
    return push_client_open(&options->push, &client);
}

static struct error *start(const struct watch_options *options, struct store *store, void **state)
{
    if (!options->push.url)
        return NULL;
    SCOPED(push_client) struct push_client *client = NULL;
    struct error *error = push_client_open(&options->push, &client);
    if (error)
        return error;
    SCOPED(memory) struct push *push = malloc(sizeof(*push));
    if (!push)
        return error_no_memory();
    *push = (struct push){.options = options,
                          .store = store,
                          .client = client,
                          .deadline = NEVER,
                          .read_until = wall_now() - 2 * MILLISECOND}; // the store rounds down
    if (!(push->errand = errand_start(keep_pushing, push)))
        return error_new(ERROR_FAILED,
                         "cannot start a thread for --push; raise the limit of tasks");
    client = NULL;
    *state = TAKE(push);
    return NULL;
}

static bool stop(void *state, int64_t deadline)
{
    struct push *push = state;
    push->deadline = deadline - TIME_TO_ABORT;
    if (!errand_finish(push->errand, deadline + MOST_LATENESS))
        return false;
    push_profiles_free(&push->waiting);
    push_client_close(push->client);
    free(push);
    return true;
}

const struct watch_part push_part = {.start = start, .stop = stop, .check = check};
