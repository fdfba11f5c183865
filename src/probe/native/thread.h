// What hooks in libc keep for each thread. They run inside allocators and signal handlers, so
// nothing here allocates, locks, uses a thread-specific key or changes errno.
#pragma once

#include "probe/native/peek.h"
#include "probe/stream.h"
#include "wire/native.h"

/** A frame, at the point where it made a call. */
struct native_origin {
    uintptr_t pc, sp, fp;
};

/** The caller of the function that this is written in. */
#define NATIVE_CALLER                                                                              \
    ((struct native_origin){(uintptr_t)__builtin_return_address(0),                                \
                            (uintptr_t)__builtin_dwarf_cfa(),                                      \
                            *(uintptr_t *)__builtin_frame_address(0)})

struct os_call {
    uint8_t function; // enum wire_os_function
    uintptr_t subject, second_argument;
    struct native_origin origin;
};

/** Zeroed when its thread is first seen. The streams are sealed soon after the thread ends. */
struct native_thread {
    uint32_t tid, slot, capture;
    bool is_probes; // one of the probe's own
    bool has_called_dlopen;
    volatile uintptr_t entered_at; // a stack address, between enter and leave
    struct readable stack;
    struct stream osrt_stream, heap_stream;
    uintptr_t heap_words[4]; // for the heap source to use as it likes
    struct blocked_call {
        _Atomic int64_t start; // 0 while it is in none; set last
        struct os_call call;
        struct py_thread *python;
        const volatile int64_t *witness; // in the wrapper's frame; holds `start` while that lives
        int64_t announced, described; // the start of the last call that was, by the probe's thread
    } blocked;
    struct native_scratch {
        uint64_t hash;
        uint32_t code, offset, size;
    } scratch[WIRE_MAX_NATIVE_FRAMES];
};

/** Call before the first use, on the probe's thread. False when out of memory. */
bool native_threads_prepare(void);

/** The calling thread's. NULL if thousands of others have taken all the room. */
struct native_thread *native_thread_own(void);

/**
 * Brackets the use of a thread's streams and the taking of its stack; never a call that may block.
 * False if this is a signal handler that interrupted such a use.
 */
bool native_thread_enter(struct native_thread *thread);

static inline void native_thread_leave(struct native_thread *thread)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->entered_at = 0;
}

/** For the probe's thread: the one after `thread`, or the first after NULL; then NULL. */
struct native_thread *native_threads_next(const struct native_thread *thread);

/** For the probe's thread: frees the room of some threads that have ended. */
void native_threads_reap(void);

bool native_thread_has_ended(const struct native_thread *thread);

/**
 * Whether the calling thread, now at the stack address `now`, has left `frame` by longjmp or an
 * exception, rather than being in a signal handler above it.
 */
bool native_thread_has_left(uintptr_t frame, uintptr_t now);
