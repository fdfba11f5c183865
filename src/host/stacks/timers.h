// The kernel's ways to copy a running thread's registers and stack at intervals. Their timers go
// when they are closed, or when we die.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "host/stacks/sample_maps.h"
#include "process/python/frames.h"
#include "process/stacks/snapshot.h"

/** The owner frees it with raw_sample_free. */
struct raw_sample {
    struct sample_record *record;
    struct buffer stack; // from record->stack_start
    VECTOR(struct code_record) codes;
    // In place of the record's Python frames, those that were read just after it. One allocation.
    struct python_thread *python;
};

void raw_sample_free(struct raw_sample *sample);

/** The thread's registers and stack; the latter is borrowed. */
struct snapshot raw_sample_snapshot(const struct raw_sample *sample);

/** Takes over the sample. */
typedef void raw_sample_receiver(void *context, struct raw_sample sample);

struct timers_type {
    bool has_kernel_frames;
    struct error *(*open)(int hertz, raw_sample_receiver *receiver, void *context, void **out);
    void (*close)(void *timers);
    /** Samples the process from now on, with that Python. False, with errno, on failure. */
    bool (*follow)(void *timers, pid_t pid, const struct sample_python *python);
    /** Waits until samples are urgent, at most for `patience`. Has then given all up to its result.
     */
    int64_t (*receive)(void *timers, int64_t patience);
    /** How many of its samples have been lost, in all. */
    uint64_t (*losses)(void *timers, pid_t pid);
    void (*leave)(void *timers, pid_t pid);

    // These may be NULL.
    void (*finish)(void *timers, pid_t pid); // before its last samples are received
    const char *(*limitation)(void *timers); // what all samples lack, with the remedy
};

/** The program of sample.bpf.c, on a timer of each CPU. */
extern const struct timers_type ebpf_timers;

/** A perf event for each thread, which needs no privilege. */
extern const struct timers_type perf_timers;
