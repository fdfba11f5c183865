#include "probe/native/thread.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/probe.h"

#define SLOT_COUNT 8192
#define MAX_ATTEMPTS 64
#define REAPED_AT_ONCE 64
#define UNFINISHED (UINT32_C(1) << 31) // in an owner, while its slot is being zeroed

static _Atomic uint32_t owners[SLOT_COUNT]; // thread ids, or 0
static uint16_t places[SLOT_COUNT];         // each owner's index in `threads`

// The lowest free place is taken, so threads that come and go keep touching the same pages.
enum {
    PLACE_FREE,
    PLACE_UNFINISHED,
    PLACE_READY,
};
static _Atomic uint8_t states[SLOT_COUNT];
static struct native_thread *_Atomic threads;

bool native_threads_prepare(void)
{
    if (!threads)
        threads = pages_reserve(SLOT_COUNT * sizeof(struct native_thread));
    return threads;
}

static bool is_probes(uint32_t tid)
{
    char name[16] = "";
    int saved_errno = errno;
    prctl(PR_GET_NAME, name);
    errno = saved_errno;
    return (strcmp(name, "gputap") == 0 || strncmp(name, "gputap-", strlen("gputap-")) == 0) &&
           tid != (uint32_t)getpid();
}

static struct native_thread *take_place(uint32_t tid, unsigned slot)
{
    for (unsigned place = 0; place < SLOT_COUNT; place++) {
        if (states[place] != PLACE_FREE ||
            !atomic_compare_exchange_strong(&states[place], &(uint8_t){PLACE_FREE},
                                            PLACE_UNFINISHED))
            continue;
        struct native_thread *thread = &threads[place];
        memset(thread, 0, offsetof(struct native_thread, scratch));
        thread->tid = tid;
        thread->slot = slot;
        thread->capture = UINT32_MAX;
        thread->osrt_stream.source = WIRE_SOURCE_OSRT;
        thread->heap_stream.source = WIRE_SOURCE_HEAP;
        places[slot] = place;
        states[place] = PLACE_READY;
        return thread;
    }
    return NULL;
}

static struct native_thread *find_or_add(uint32_t tid)
{
    for (unsigned i = 0; i < MAX_ATTEMPTS; i++) {
        unsigned slot = (tid + i) % SLOT_COUNT;
        uint32_t owner = atomic_load_explicit(&owners[slot], memory_order_relaxed);
        if ((owner & ~UNFINISHED) == tid)
            return owner == tid ? &threads[places[slot]] : NULL;
    }
    for (unsigned i = 0; i < MAX_ATTEMPTS; i++) {
        unsigned slot = (tid + i) % SLOT_COUNT;
        if (!atomic_compare_exchange_strong(&owners[slot], &(uint32_t){0}, tid | UNFINISHED))
            continue;
        struct native_thread *thread = take_place(tid, slot);
        owners[slot] = thread ? tid : 0;
        return thread;
    }
    return NULL;
}

struct native_thread *native_thread_own(void)
{
    uint32_t tid = probe_thread_id(pthread_self());
    struct native_thread *thread =
        atomic_load_explicit(&owners[tid % SLOT_COUNT], memory_order_relaxed) == tid
            ? &threads[places[tid % SLOT_COUNT]]
        : threads ? find_or_add(tid)
                  : NULL;
    // Nothing is reaped between captures, so the id may have passed to another thread.
    if (thread && thread->capture != stream_capture) {
        thread->is_probes = is_probes(tid);
        thread->stack = (struct readable){0};
        thread->capture = stream_capture;
    }
    return thread;
}

bool native_thread_has_left(uintptr_t frame, uintptr_t now)
{
    stack_t alternate;
    return now >= frame && sigaltstack(NULL, &alternate) == 0 && !(alternate.ss_flags & SS_ONSTACK);
}

bool native_thread_enter(struct native_thread *thread)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (thread->entered_at && !native_thread_has_left(thread->entered_at, here))
        return false;
    thread->entered_at = here;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

struct native_thread *native_threads_next(const struct native_thread *thread)
{
    for (size_t place = thread ? thread - threads + 1 : 0; place < SLOT_COUNT; place++)
        if (atomic_load_explicit(&states[place], memory_order_acquire) == PLACE_READY)
            return &threads[place];
    return NULL;
}

bool native_thread_has_ended(const struct native_thread *thread)
{
    return syscall(SYS_tgkill, getpid(), thread->tid, 0) != 0 && errno == ESRCH;
}

void native_threads_reap(void)
{
    static struct native_thread *thread;
    for (int living = 0; living < REAPED_AT_ONCE && (thread = native_threads_next(thread));) {
        // Whoever watches blocked calls has yet to see that this one is over.
        bool is_awaited = thread->blocked.start && probe_wants(WIRE_SOURCE_OSRT);
        if (is_awaited || !native_thread_has_ended(thread)) {
            living++;
            continue;
        }
        stream_seal(&thread->osrt_stream);
        stream_seal(&thread->heap_stream);
        owners[thread->slot] = 0;
        states[thread - threads] = PLACE_FREE;
    }
}
