#include "probe/control.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "probe/clock.h"
#include "probe/comm/nccl.h"
#include "probe/cuda/cuda.h"
#include "probe/dictionary.h"
#include "probe/heap/heap.h"
#include "probe/kineto/engine.h"
#include "probe/light/light.h"
#include "probe/memory/memory.h"
#include "probe/nvtx/nvtx.h"
#include "probe/osrt/osrt.h"
#include "probe/probe.h"
#include "probe/python/python.h"
#include "probe/range/range.h"
#include "probe/snapshot/snapshot.h"
#include "probe/steps/marks.h"
#include "probe/stream.h"
#include "probe/torch/torch.h"

#define FORK_PATIENCE 20000000

static const struct probe_hooks *const all_hooks[] = {
    &torch_hooks, &engine_hooks, &memory_hooks,   &python_hooks, &cuda_hooks,
    &nvtx_hooks,  &marks_hooks,  &snapshot_hooks, &nccl_hooks,   &osrt_hooks,
    &heap_hooks,  &range_hooks,  &clock_hooks,    NULL};

static const struct probe_hooks *const burst_hooks[] = {&cuda_hooks, NULL};

#define EACH_OF(list, hooks) for (const struct probe_hooks *const *hooks = (list); *hooks; hooks++)
#define EACH_HOOKS(hooks) EACH_OF (cuda_in_burst() ? burst_hooks : all_hooks, hooks)

_Atomic uint32_t probe_phase;

static uint32_t last_capture;
static _Atomic uint32_t wanted_sources;
static bool inherits_hooks;

static pthread_mutex_t hooks_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
static sigset_t fork_blockers_signals;

bool probe_wants(enum wire_source source)
{
    return atomic_load_explicit(&wanted_sources, memory_order_relaxed) >> source & 1;
}

uint32_t probe_hand_over(uint32_t sources)
{
    return atomic_fetch_and(&wanted_sources, ~sources) & sources;
}

static bool lock_within(pthread_mutex_t *lock, int64_t patience)
{
    int64_t now, limit;
    wire_read_clocks(&now, &limit);
    limit += patience;
    return pthread_mutex_timedlock(lock,
                                   &(struct timespec){limit / 1000000000, limit % 1000000000}) == 0;
}

bool control_lock_within(int64_t patience)
{
    return lock_within(&hooks_lock, patience);
}

void control_lock(void)
{
    pthread_mutex_lock(&hooks_lock);
}

void control_unlock(void)
{
    pthread_mutex_unlock(&hooks_lock);
}

void control_begin_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

void control_end_fork(void)
{
    pthread_mutex_unlock(&fork_lock);
}

// A handler that forks would wait for its own thread. A fault cannot be put off.
static sigset_t defer_signals(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t deferred, previous;
    sigfillset(&deferred);
    for (size_t i = 0; i < sizeof(faults) / sizeof(*faults); i++)
        sigdelset(&deferred, faults[i]);
    pthread_sigmask(SIG_BLOCK, &deferred, &previous);
    return previous;
}

bool probe_try_block_fork(void)
{
    sigset_t previous = defer_signals();
    bool is_blocked = lock_within(&fork_lock, FORK_PATIENCE);
    if (is_blocked)
        fork_blockers_signals = previous;
    else
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return is_blocked;
}

void probe_block_fork(void)
{
    sigset_t previous = defer_signals();
    pthread_mutex_lock(&fork_lock);
    fork_blockers_signals = previous;
}

void probe_allow_fork(void)
{
    sigset_t previous = fork_blockers_signals;
    pthread_mutex_unlock(&fork_lock);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void enter_phase(enum wire_phase phase)
{
    if (phase == WIRE_PHASE_RECORD)
        atomic_store(&probe_shared->reply.recording_since, wire_now());
    if (phase == WIRE_PHASE_STOP)
        atomic_store(&probe_shared->reply.stopped_at, wire_now());
    atomic_store(&probe_phase, phase);
    atomic_store(&probe_shared->reply.phase, phase);
}

static void begin_capture(uint32_t capture)
{
    struct wire_reply *reply = &probe_shared->reply;
    wire_release_pages(probe_shared);
    memset(reply->sources, 0, sizeof(reply->sources));
    memset(&reply->engine, 0, sizeof(reply->engine));
    reply->recording_since = reply->all_on_since = reply->stopped_at = 0;
    reply->pace_count = 0;
    reply->rank = reply->world_size = -1;
    wire_read_clocks(&reply->time, &reply->wall_time);

    wanted_sources = probe_shared->request.sources | 1 << WIRE_SOURCE_STEPS;
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)
        reply->sources[source].state = probe_wants(source) ? WIRE_SOURCE_STARTING : WIRE_SOURCE_OFF;
    dictionary_begin_capture();
    stream_begin_capture(capture);
    range_begin_capture();
    enter_phase(WIRE_PHASE_STEPS);
    atomic_store(&reply->capture, capture);
}

static void end_capture(enum wire_ending ending)
{
    atomic_store(&probe_shared->reply.ending, ending);
    enter_phase(WIRE_PHASE_STOP);
    EACH_HOOKS (hooks) {
        void (*stop)(void) = ending == WIRE_ENDED_BY_EXIT ? (*hooks)->at_exit : (*hooks)->stop;
        if (stop)
            stop();
    }
    stream_end_capture();
    enter_phase(WIRE_PHASE_IDLE);
}

static void follow_request(int64_t silence)
{
    const struct wire_request *request = &probe_shared->request;
    uint32_t capture = request->capture;
    if (capture != last_capture) {
        if (probe_capturing())
            end_capture(WIRE_ENDED_BY_SILENCE);
        last_capture = capture;
        if (capture)
            begin_capture(capture);
    }
    if (!probe_capturing())
        return;

    int64_t deadline = request->deadline;
    uint32_t phase = request->phase;
    if (phase >= WIRE_PHASE_STOP || (deadline && wire_now() >= deadline)) {
        end_capture(WIRE_ENDED_ON_REQUEST);
    } else if (silence > WIRE_HEARTBEAT_TIMEOUT) {
        end_capture(WIRE_ENDED_BY_SILENCE);
    } else if (!cuda_in_burst() && engine_exhausted()) {
        end_capture(WIRE_ENDED_BY_ENGINE);
    } else {
        if (phase > probe_phase && !range_trigger)
            enter_phase(phase);
        EACH_HOOKS (hooks)
            (*hooks)->tick();
        if (!probe_shared->reply.all_on_since &&
            (range_is_armed() || (probe_recording() && !engine_starting())))
            probe_shared->reply.all_on_since = wire_now();
    }
}

void control_tend(int64_t silence)
{
    if (inherits_hooks)
        EACH_OF (all_hooks, hooks)
            (*hooks)->stop();
    inherits_hooks = false;
    follow_request(silence);
    if (!probe_capturing())
        torch_time_updates(wire_now() < probe_shared->request.pace_until);
    light_tend();
}

bool control_has_news(void)
{
    return probe_shared->request.capture != last_capture;
}

void control_retire(void)
{
    if (probe_capturing())
        end_capture(WIRE_ENDED_BY_EXIT);
    light_end();
}

void control_in_child(void)
{
    hooks_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    inherits_hooks |= probe_capturing();
    probe_phase = WIRE_PHASE_IDLE;
    stream_end_capture();
    light_in_child();
    EACH_OF (all_hooks, hooks)
        if ((*hooks)->in_child)
            (*hooks)->in_child();
}

// Numbers go on from the parent's, so that no stream takes its old block for the new capture's.
void control_restart(void)
{
    probe_shared->request.capture = probe_shared->reply.capture = last_capture;
}
