// Making a stopped thread load a library, in such a way that it finds its own way back if we die.
#pragma once

#include "process/tracee.h"

struct borrowing {
    const struct runtime *runtime;
    uint64_t trampoline;
    const void *image;
    size_t image_size;

    struct tracee tracee; // stopped by tracee_interrupt, at a safe point
    struct thread_state state;
    struct system_call call;
    // Whether its signal handlers may run meanwhile. Python's must: were another thread to take the
    // signal, the main thread would sleep on and not act on it.
    bool takes_signals;
    // Whether to stay until dlopen returns. That tells why it fails and lets an interrupted call go
    // on exactly, but stops the thread at each system call, which is slow on a crowded machine.
    bool supervised;
};

/** Lets the thread go at the end. ERROR_BUSY: it is gone, and its process may be too. */
struct error *borrow_and_load(struct borrowing *borrowing);
