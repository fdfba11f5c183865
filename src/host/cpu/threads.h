// The scheduler's totals for each thread of a process.
#pragma once

#include "base/vector.h"
#include "host/sampler.h"

enum thread_total {
    THREAD_RUNNING,
    THREAD_RUNNABLE,
    THREAD_VOLUNTARY,
    THREAD_INVOLUNTARY,
    THREAD_TOTAL_COUNT,
};

struct thread_stat {
    char name[64];
    int core; // on which it last ran; UNKNOWN if the text is no stat file
};

struct threads {
    struct sampler *sampler;
    size_t target;
    pid_t pid;
    long *spare_fds;            // how many more may be kept open
    VECTOR(struct thread) list; // by id
};

/**
 * Records what each thread did from `from` to `to`, and adds it to `sums`, in seconds and switches.
 * With `from` 0, only takes the totals from which to count.
 */
void threads_sample(struct threads *threads, int64_t from, int64_t to,
                    double sums[THREAD_TOTAL_COUNT]);

void threads_free(struct threads *threads);

/** From the text of /proc/PID/task/TID/stat. */
struct thread_stat thread_stat_parse(const char *text);

/** Each total's name and unit. */
extern const struct series thread_series[THREAD_TOTAL_COUNT];
