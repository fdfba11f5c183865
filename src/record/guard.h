// A thread that keeps a capture safe while the recorder's own is held up, by a slow disk for one:
// it tells the probes that we are alive, and stops them on Ctrl-C or when memory runs short.
#pragma once

#include <pthread.h>

#include "record/recording.h"

struct guard {
    const recording_list *recordings; // only their channels are used
    const _Atomic bool *interrupted;
    pthread_t thread;
    _Atomic bool dismissed;
    struct error *_Atomic shortage;
};

struct error *guard_start(struct guard *guard);

/** Returns the shortage of memory that ended the capture, or NULL. */
struct error *guard_stop(struct guard *guard);
