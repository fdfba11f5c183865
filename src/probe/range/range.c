// The job's thread only flips the phase. Hooks are put in by the probe's own thread, as in any
// capture, and stay for a moment after a range: the next one often follows at once.
#include "probe/range/range.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/cuda/cuda.h"
#include "probe/python/resting.h"
#include "probe/range/nvtx_trigger.h"
#include "probe/range/profiler_api.h"

#define LINGER 20000000
#define PATIENCE INT64_C(2000000000)
#define SHORT_PATIENCE 100000000 // once a wait has been in vain
#define NAP 100000
// The first may have begun before the range; CUPTI takes two more, from its library to its records.
#define TICKS_TO_SWITCH_ON 3

_Atomic uint32_t range_trigger;

static _Atomic bool armed, wants_hooks;
static _Atomic unsigned ticks_with_hooks;

// Nothing waits while holding it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct state {
    enum {
        OUTSIDE,
        FOLLOWING,
        ENTERING,
        INSIDE
    } place;
    uint64_t count, limit;
    uint32_t missed;
    int64_t last_end;
    bool was_late;
} state;

void range_begin_capture(void)
{
    const struct wire_settings *settings = &probe_shared->request.settings;
    range_trigger = cuda_in_burst() ? WIRE_TRIGGER_NONE : settings->trigger;
    if (!range_trigger)
        return;
    struct wire_range *shared = &probe_shared->range;
    pthread_mutex_lock(&lock);
    state = (struct state){.limit = settings->range_count ?: UINT64_MAX};
    shared->begun = shared->ended = shared->read = 0;
    shared->missed = shared->follows = shared->hears_callbacks = 0;
    pthread_mutex_unlock(&lock);
    nvtx_trigger_reset();
    shared->capture = stream_capture;
}

bool range_is_armed(void)
{
    return armed;
}

bool range_needs_hooks(void)
{
    // torch.profiler is driven from the hooks.
    return !range_trigger || wants_hooks || probe_shared->reply.engine.choice != WIRE_NOT_CHOSEN;
}

bool range_keeps_recording(void)
{
    return probe_recording() || wants_hooks;
}

/** Does nothing once the capture has ended. */
static void switch_recording(bool on)
{
    uint32_t from = on ? WIRE_PHASE_STEPS : WIRE_PHASE_RECORD;
    if (on) {
        wants_hooks = true;
        probe_shared->reply.recording_since = wire_now();
    }
    atomic_compare_exchange_strong(&probe_phase, &from, on ? WIRE_PHASE_RECORD : WIRE_PHASE_STEPS);
    if (!on)
        state.last_end = wire_now();
}

static bool claim_range(void)
{
    if (!armed || !probe_capturing() || state.place >= ENTERING || state.count >= state.limit)
        return false;
    if (state.count - probe_shared->range.read >= WIRE_RANGE_SLOTS) {
        probe_shared->range.missed = ++state.missed;
        return false;
    }
    state.place = ENTERING;
    switch_recording(true);
    return true;
}

static bool await_hooks(int64_t patience)
{
    int64_t deadline = wire_now() + patience;
    for (;;) {
        enum python_readiness python = resting_end_for_range();
        bool is_native_on = ticks_with_hooks >= TICKS_TO_SWITCH_ON;
        if (is_native_on && python != PYTHON_COMING)
            return python == PYTHON_READY;
        if (!probe_capturing() || wire_now() > deadline)
            return false;
        if (!is_native_on)
            syscall(SYS_futex, &probe_shared->request.heartbeat, FUTEX_WAKE, 1);
        // Not nanosleep, at which the thread could be cancelled.
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = NAP}, NULL);
    }
}

static void publish_start(bool is_late)
{
    struct wire_range *shared = &probe_shared->range;
    struct wire_range_slot *slot = &shared->slots[state.count++ % WIRE_RANGE_SLOTS];
    slot->start = wire_now();
    slot->is_late = state.was_late = is_late;
    slot->missed_before = state.missed;
    shared->missed = state.missed = 0;
    shared->begun = state.count;
    state.place = INSIDE;
}

bool range_enter(void)
{
    pthread_mutex_lock(&lock);
    bool enters = claim_range();
    int64_t patience = state.was_late ? SHORT_PATIENCE : PATIENCE;
    pthread_mutex_unlock(&lock);
    if (!enters)
        return false;

    int saved_errno = errno;
    bool is_late = !await_hooks(patience);
    errno = saved_errno;

    pthread_mutex_lock(&lock);
    enters = state.place == ENTERING && probe_capturing();
    if (enters)
        publish_start(is_late);
    pthread_mutex_unlock(&lock);
    return enters;
}

void range_leave(void)
{
    pthread_mutex_lock(&lock);
    if (state.place == INSIDE) {
        switch_recording(false);
        probe_shared->range.slots[(state.count - 1) % WIRE_RANGE_SLOTS].end = state.last_end;
        probe_shared->range.ended = state.count;
        state.place = OUTSIDE;
    }
    pthread_mutex_unlock(&lock);
}

void range_pause_stream(struct stream *stream)
{
    if (!stream || !stream->block || !armed || stream->capture != stream_capture)
        return;
    struct wire_gap *pause = stream_reserve(stream, WIRE_GAP, sizeof(*pause));
    if (pause) {
        pause->head.detail = stream->source;
        pause->start = pause->end = wire_now();
    }
    stream_seal(stream);
}

static void follow_recorder(void)
{
    bool follows = armed && probe_shared->range.follows && !state.count;
    if (state.place == (follows ? OUTSIDE : FOLLOWING)) {
        switch_recording(follows);
        state.place = follows ? FOLLOWING : OUTSIDE;
    }
}

static void tick(void)
{
    if (!range_trigger)
        return;
    if (range_trigger == WIRE_TRIGGER_PROFILER_API)
        profiler_api_hook();
    pthread_mutex_lock(&lock);
    armed = probe_shared->request.phase >= WIRE_PHASE_RECORD;
    follow_recorder();
    if (state.place == OUTSIDE && wire_now() > state.last_end + LINGER) {
        ticks_with_hooks = 0;
        wants_hooks = false;
    } else if (wants_hooks && ticks_with_hooks < TICKS_TO_SWITCH_ON) {
        ticks_with_hooks++;
    }
    pthread_mutex_unlock(&lock);
}

static void disarm(void)
{
    pthread_mutex_lock(&lock);
    armed = wants_hooks = false;
    range_trigger = WIRE_TRIGGER_NONE;
    ticks_with_hooks = 0;
    state.place = OUTSIDE;
    pthread_mutex_unlock(&lock);
}

static void stop(void)
{
    disarm();
    profiler_api_unhook();
}

static void in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    disarm();
}

const struct probe_hooks range_hooks = {
    .tick = tick, .stop = stop, .at_exit = disarm, .in_child = in_child};
