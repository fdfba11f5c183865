#include "probe/osrt/calls.h"

#include <errno.h>

#include "probe/native/stack.h"
#include "probe/osrt/waits.h"
#include "probe/python/python.h"

#define CHECK_INTERVAL 100000000
#define AGE_TO_DESCRIBE 200000000 // reading another thread's stack takes some hundred system calls
#define DESCRIBED_AT_ONCE 8

_Atomic bool calls_are_timed;
static _Atomic int64_t threshold, backtrace_threshold;
static _Atomic int64_t first_recorded;
static bool has_begun;

void calls_begin_capture(void)
{
    threshold = probe_shared->request.settings.osrt_threshold;
    backtrace_threshold = probe_shared->request.settings.osrt_backtrace_threshold;
    first_recorded = 0;
    has_begun = false;
    for (struct native_thread *thread = NULL; (thread = native_threads_next(thread));)
        thread->blocked.announced = thread->blocked.described = 0;
}

static bool may_write(void)
{
    return calls_are_timed && probe_phase >= WIRE_PHASE_RECORD;
}

/** Between capture ranges, one that reaches back into the last still counts. */
static bool is_recorded(int64_t start, bool began_recorded)
{
    return may_write() ||
           (calls_are_timed && (began_recorded || start <= probe_shared->reply.recording_since));
}

/** Writes what lies within the capture. Call between native_thread_enter and _leave. */
static void write_call(struct native_thread *own, uint8_t type, uint32_t tid,
                       const struct os_call *call, struct wire_os_call fields)
{
    if (!first_recorded)
        first_recorded = probe_shared->reply.recording_since;
    int64_t since = first_recorded, until = probe_shared->reply.stopped_at;
    fields.wait = wait_of(call, type == WIRE_OSRT_BLOCKED ? INT64_MAX : fields.end - fields.start);
    if (fields.start < since) {
        fields.start = since;
        fields.flags |= WIRE_OS_BEGAN_EARLIER;
    }
    if (until && fields.end > until) {
        fields.end = until;
        fields.flags |= WIRE_OS_END_UNSEEN;
    }
    struct wire_os_call *record = since && fields.start <= fields.end
                                      ? stream_reserve(&own->osrt_stream, type, sizeof(*record))
                                      : NULL;
    if (!record)
        return;
    fields.head = (struct wire_record){type, call->function, sizeof(*record), tid};
    *record = fields;
    stream_commit(&own->osrt_stream);
}

static void write_own(struct native_thread *own, const struct os_call *call, int64_t start,
                      int64_t end, uint32_t flags)
{
    if (end - start < threshold)
        return;
    if (!native_thread_enter(own))
        return probe_report_dropped(WIRE_SOURCE_OSRT, 1);
    int saved_errno = errno;
    struct wire_os_call fields = {.start = start, .end = end, .flags = flags};
    if (end - start >= backtrace_threshold && !(flags & WIRE_OS_END_UNSEEN))
        fields.stack = native_stack_take(own, call->origin);
    write_call(own, WIRE_OSRT_RETURNED, own->tid, call, fields);
    errno = saved_errno;
    native_thread_leave(own);
}

/** Whether the call that the thread is marked as being in is still there, further out. */
static bool is_in_outer_call(struct native_thread *own, const struct timed_call *inner)
{
    int64_t start = own->blocked.start;
    uintptr_t witness = (uintptr_t)own->blocked.witness;
    if (!native_thread_has_left(witness, (uintptr_t)&inner->start) &&
        peek_can_read(&(struct readable){0}, witness, sizeof(start)) &&
        *own->blocked.witness == start)
        return true;
    struct os_call call = own->blocked.call;
    if (start && atomic_compare_exchange_strong(&own->blocked.start, &start, 0) && calls_are_timed)
        write_own(own, &call, start, wire_now(), WIRE_OS_END_UNSEEN);
    return false;
}

void call_begin(struct timed_call *timed)
{
    struct native_thread *own = native_thread_own();
    timed->start = 0;
    if (!own || own->is_probes) {
        if (!own && may_write())
            probe_report_dropped(WIRE_SOURCE_OSRT, 1);
        return;
    }
    timed->is_nested = own->blocked.start && is_in_outer_call(own, timed);
    if (!timed->is_nested) {
        own->blocked.call = timed->call;
        own->blocked.python = python_own_thread();
        own->blocked.witness = &timed->start;
    }
    timed->start = wire_now();
    timed->began_recorded = probe_recording();
    if (!timed->is_nested)
        atomic_store_explicit(&own->blocked.start, timed->start, memory_order_release);
}

void call_end(struct timed_call *timed)
{
    struct native_thread *own = timed->start ? native_thread_own() : NULL;
    if (!own)
        return;
    // Before the clock is read: a call that has been announced is then long enough to be recorded.
    if (atomic_load_explicit(&own->blocked.start, memory_order_relaxed) == timed->start)
        atomic_store_explicit(&own->blocked.start, 0, memory_order_relaxed);
    if (is_recorded(timed->start, timed->began_recorded))
        write_own(own, &timed->call, timed->start, wire_now(),
                  timed->is_nested ? WIRE_OS_NESTED : 0);
}

static bool is_abandoned(const struct native_thread *thread, int64_t start)
{
    int64_t witness;
    return native_thread_has_ended(thread) ||
           (peek_copy(&witness, (uintptr_t)thread->blocked.witness, sizeof(witness)) &&
            witness != start);
}

struct round {
    struct native_thread *own;
    bool is_last, checks_all;
    unsigned described;
};

static void announce(struct round *round, struct native_thread *thread)
{
    struct blocked_call *blocked = &thread->blocked;
    int64_t now = wire_now(), start = blocked->start, age = now - start;
    if (!start || age < threshold)
        return;
    bool is_new = blocked->announced != start;
    bool describes =
        blocked->described != start && age >= backtrace_threshold &&
        (round->is_last || (age >= AGE_TO_DESCRIBE && round->described < DESCRIBED_AT_ONCE));
    if (!is_new && !describes && !round->checks_all)
        return;

    struct os_call call = blocked->call;
    struct wire_os_call fields = {.start = start, .end = now};
    if (is_abandoned(thread, start)) {
        fields.flags = WIRE_OS_END_UNSEEN;
        if (atomic_compare_exchange_strong(&blocked->start, &start, 0))
            write_call(round->own, WIRE_OSRT_RETURNED, thread->tid, &call, fields);
        return;
    }
    if (describes) {
        bool retries;
        fields.stack = native_stack_take_other(round->own, call.origin, blocked->python, &retries);
        blocked->described = retries ? 0 : start;
        round->described += retries ? DESCRIBED_AT_ONCE : 1;
    }
    atomic_thread_fence(memory_order_acquire);
    if ((is_new || describes) && blocked->start == start)
        write_call(round->own, WIRE_OSRT_BLOCKED, thread->tid, &call, fields);
    blocked->announced = start;
}

void calls_announce_blocked(bool is_last)
{
    static int64_t next_check;
    int64_t now = wire_now();
    struct round round = {native_thread_own(), is_last, is_last || now >= next_check, 0};
    if (!may_write() || !round.own || !native_thread_enter(round.own))
        return;
    if (round.checks_all)
        next_check = now + CHECK_INTERVAL;
    if (!has_begun && !is_last && round.own->is_probes) // else the program is only starting

        write_call(round.own, WIRE_OSRT_BEGIN, 0, &(struct os_call){0},
                   (struct wire_os_call){.start = now, .end = now});
    has_begun = true;
    for (struct native_thread *thread = NULL; (thread = native_threads_next(thread));)
        announce(&round, thread);
    native_thread_leave(round.own);
}
