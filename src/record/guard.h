// A thread that keeps a capture safe while the recorder's own is held up, by a slow disk for one:
// it tells the probes that we are alive, and stops them on Ctrl-C or when memory runs short.
#pragma once

#include <pthread.h>

#include "base/vector.h"
#include "record/channel.h"

/** Zeroed, it is not running. */
struct guard {
    const _Atomic bool *interrupted;
    pthread_t thread;
    pthread_mutex_t lock; // of the channels
    VECTOR(struct channel *) channels;
    _Atomic bool is_running;
    struct error *_Atomic shortage;
};

struct error *guard_start(struct guard *guard, const _Atomic bool *interrupted);

/** On any thread; also sets the limit of the job's own profiler. False when out of memory. */
MUST_USE bool guard_add(struct guard *guard, struct channel *channel);
void guard_remove(struct guard *guard, const struct channel *channel);

/** Returns the shortage of memory that ended the capture, once, or NULL. */
struct error *guard_stop(struct guard *guard);

static inline void scoped_guard(struct guard *guard)
{
    error_free(guard_stop(guard));
}
