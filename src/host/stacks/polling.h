// Samples that need no help from the kernel: Python frames, read from a process's memory while it
// runs.
#pragma once

#include "host/stacks/stack_sample.h"

struct polling {
    pid_t pid;
    int hertz;
    double most_load; // of a core, beyond which samples are taken less often
    // Why CPU samples are taken in this way. NULL asks for every Python thread, running or not.
    const char *why;
    const _Atomic bool *ends[2]; // either ends it

    void *context; // for all that follow
    const struct stack_listener *listener;
    void (*refused)(void *context, const char *reason);
    void (*observed)(void *context, int64_t from, int64_t to); // may be NULL
};

/** Samples on the caller's thread until it is ended. */
void polling_run(const struct polling *polling);
