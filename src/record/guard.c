#include "record/guard.h"

#include "base/clock.h"
#include "base/lock.h"
#include "process/headroom.h"
#include "record/engine.h"

#define BEAT_INTERVAL (10 * MILLISECOND)
#define HEADROOM_INTERVAL (100 * MILLISECOND)

/** One process a turn, so that the beat is never late however many there are. */
static void check_headroom(struct guard *guard, size_t turn)
{
    struct channel *next = guard->channels.items[turn % guard->channels.count];
    guard->shortage = headroom_check(next->pid);
    engine_set_limit(next, guard->channels.count);
}

static void *keep_watch(void *context)
{
    struct guard *guard = context;
    size_t turn = 0;
    for (int64_t next_check = 0; guard->is_running; clock_sleep(BEAT_INTERVAL)) {
        HOLD(&guard->lock);
        if (!guard->shortage && guard->channels.count && clock_now() >= next_check) {
            check_headroom(guard, turn++);
            next_check = clock_now() + HEADROOM_INTERVAL / (int64_t)guard->channels.count;
        }
        VECTOR_EACH (channel, &guard->channels) {
            channel_beat(*channel);
            if (guard->shortage || *guard->interrupted)
                channel_request(*channel, WIRE_PHASE_STOP);
        }
    }
    return NULL;
}

struct error *guard_start(struct guard *guard, const _Atomic bool *interrupted)
{
    *guard = (struct guard){
        .interrupted = interrupted, .lock = PTHREAD_MUTEX_INITIALIZER, .is_running = true};
    int failure = pthread_create(&guard->thread, NULL, keep_watch, guard);
    if (!failure)
        return NULL;
    guard->is_running = false;
    return error_os(failure, "cannot start a thread");
}

bool guard_add(struct guard *guard, struct channel *channel)
{
    HOLD(&guard->lock);
    engine_set_limit(channel, guard->channels.count + 1);
    return vector_push(&guard->channels, channel);
}

void guard_remove(struct guard *guard, const struct channel *channel)
{
    HOLD(&guard->lock);
    VECTOR_EACH (kept, &guard->channels)
        if (*kept == channel)
            *kept = guard->channels.items[--guard->channels.count];
}

struct error *guard_stop(struct guard *guard)
{
    if (atomic_exchange(&guard->is_running, false))
        pthread_join(guard->thread, NULL);
    vector_free(&guard->channels);
    return atomic_exchange(&guard->shortage, NULL);
}
