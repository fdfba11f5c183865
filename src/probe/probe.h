// What every source in the probe shares. The probe has no thread-local variables: loading a library
// that has them slows the job's own for good on glibc before 2.39.
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "wire/shared.h"

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

extern struct wire_shared *probe_shared;

/** enum wire_phase. A private copy: idle in a forked child, and beyond the recorder's reach. */
extern _Atomic uint32_t probe_phase;

static inline bool probe_recording(void)
{
    return atomic_load_explicit(&probe_phase, memory_order_relaxed) == WIRE_PHASE_RECORD;
}

/** Whether hooks are meant to be in. */
static inline bool probe_capturing(void)
{
    uint32_t phase = atomic_load_explicit(&probe_phase, memory_order_relaxed);
    return phase == WIRE_PHASE_STEPS || phase == WIRE_PHASE_RECORD;
}

/** Without a system call: the kernel builds a thread's clock id from its thread id. */
static inline uint32_t probe_thread_id(pthread_t thread)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(thread, &clock);
    return ~(clock >> 3);
}

/**
 * For entry points, which another library's constructor may call before ours has run. False if the
 * probe cannot work in this process.
 */
bool probe_start(void);

/** Whether this capture asks for the source. */
bool probe_wants(enum wire_source source);

/** Makes probe_wants false of these sources, a bit for each. Returns those that were wanted. */
uint32_t probe_hand_over(uint32_t sources);

/** Tells the recorder a source's state; `reason` is the cause, then "; " and the remedy. */
__attribute__((format(printf, 3, 4))) void
probe_report(enum wire_source source, enum wire_source_state state, const char *reason, ...);

void probe_report_on(enum wire_source source);
void probe_report_version(enum wire_source source, const char *version);

/** Counts events that were lost before they reached a stream. */
void probe_report_dropped(enum wire_source source, uint64_t count);

/**
 * Hooks into one library. These calls come one at a time, from the probe's own thread; but a
 * launched program's first tick precedes main, on its thread.
 */
struct probe_hooks {
    /** Every 10 ms or so of a capture: puts hooks in as the phase and the job allow. */
    void (*tick)(void);
    /** Ends a capture. On return the hooks are out or inert, and their records committed. */
    void (*stop)(void);
    /** In place of stop, on the thread that calls exit(). Must not wait for the job. May be NULL.
     */
    void (*at_exit)(void);
    /**
     * In a forked child, where only async-signal-safe calls are allowed. May be NULL. If the child
     * is traced, stop follows for the parent's capture, and then captures of its own.
     */
    void (*in_child)(void);
};

/**
 * Call after finding a library. Its static destructors then run only after at_exit, and no tick or
 * stop overlaps or follows them.
 */
void probe_precede_destructors(void);

/** Brackets short calls that take a lock which a forked child would inherit, held for ever. */
void probe_block_fork(void);
void probe_allow_fork(void);

/** The same for a thread of the job, which may be forking itself: false after 20 ms. */
bool probe_try_block_fork(void);

/** During a capture, waits within a bound until every source has looked for its library anew. */
void probe_catch_up(void);

/** Spaces out a search. Always true for probe_catch_up, and on a thread of the job. */
bool probe_is_due(int64_t *next_time, int64_t interval);

/** Not counting the probe's. */
bool probe_job_has_one_thread(void);

/** Starts a detached thread that takes no signals. */
bool probe_spawn(void *(*run)(void *));
