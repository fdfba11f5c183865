// Keeps a perf event on each busy thread of a process, and empties their rings as samples come, so
// that a thread's Python frames are read within moments of its native ones.
#pragma once

#include <pthread.h>

#include "host/stacks/timers.h"

struct perf_process {
    pid_t pid;
    int64_t period;
    bool in_kernel_too;
    _Atomic bool stops;
    _Atomic uint64_t losses; // also the samples due to threads while they had no event

    pthread_mutex_t lock;
    VECTOR(struct raw_sample) samples;
    size_t bytes; // of those
};

/** Until `stops`. Can wait for as long as the process's memory map is locked. */
void perf_process_run(struct perf_process *process);
