// The perf event that samples one thread by its CPU time, and the ring of its records.
#pragma once

#include "host/stacks/timers.h"

struct perf_ring {
    int fd;
    void *memory;
    size_t size; // without the page of control
    int64_t period;
};

/** False, with errno, on failure; ENOBUFS if no more memory may be locked. */
bool perf_ring_open(pid_t tid, int64_t period, bool in_kernel_too, struct perf_ring *out);
void perf_ring_close(struct perf_ring *ring);

enum perf_news {
    PERF_NOTHING,
    PERF_OTHER,
    PERF_SAMPLE,
    PERF_LOSS,
    PERF_NEW_CODE,
    PERF_NEW_PROGRAM,
    PERF_NEW_THREAD, // or a new name for one
};

/** The size of a sample's stack if there may be more of it. */
#define PERF_STACK_SIZE SNAPSHOT_STACK_SIZE

/** Takes a record. A sample gets its time, weight, registers and stack. A loss adds to *lost. */
enum perf_news perf_ring_next(struct perf_ring *ring, struct raw_sample *sample, uint64_t *lost);
