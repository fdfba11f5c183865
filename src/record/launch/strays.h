// Descendants that have no probe, and so never report. A thread looks for them every second.
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct strays {
    /** Once for each that was seen twice. Takes over the error. */
    void (*found)(void *context, pid_t pid, struct error *why);
    void *context;
    pthread_t thread;
    _Atomic uint32_t runs;
};

/** Takes one that has `found` and `context`. */
void strays_start(struct strays *strays);

/** Also for one that is zeroed. */
void strays_stop(struct strays *strays);
