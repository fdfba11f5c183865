// The probe's life: its shared memory, and the thread that carries out the recorder's requests.
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/comm/nccl.h"
#include "probe/cuda/cuda.h"
#include "probe/dictionary.h"
#include "probe/heap/heap.h"
#include "probe/kineto/engine.h"
#include "probe/launch/memfd.h"
#include "probe/launch/supervisor.h"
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

#define TICK_NANOSECONDS 10000000
// A longer round is no sign of a dead recorder: Ctrl-Z stops it together with the job.
#define LONGEST_ROUND 500000000

static const struct probe_hooks *const all_hooks[] = {
    &torch_hooks, &engine_hooks,   &memory_hooks, &python_hooks, &cuda_hooks, &nvtx_hooks,
    &marks_hooks, &snapshot_hooks, &nccl_hooks,   &osrt_hooks,   &heap_hooks, &range_hooks,
    NULL};

static const struct probe_hooks *const burst_hooks[] = {&cuda_hooks, NULL};

#define EACH_OF(list, hooks) for (const struct probe_hooks *const *hooks = (list); *hooks; hooks++)
#define EACH_HOOKS(hooks) EACH_OF (cuda_in_burst() ? burst_hooks : all_hooks, hooks)

_Atomic uint32_t probe_phase;

static uint32_t last_capture;
static _Atomic uint32_t wanted_sources;
static _Atomic bool retired; // the job is exiting, or this is a forked child

static pthread_mutex_t hooks_lock = PTHREAD_MUTEX_INITIALIZER; // held across calls into hooks
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;

bool probe_wants(enum wire_source source)
{
    return atomic_load_explicit(&wanted_sources, memory_order_relaxed) >> source & 1;
}

uint32_t probe_hand_over(uint32_t sources)
{
    return atomic_fetch_and(&wanted_sources, ~sources) & sources;
}

void probe_block_fork(void)
{
    pthread_mutex_lock(&fork_lock);
}

void probe_allow_fork(void)
{
    pthread_mutex_unlock(&fork_lock);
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
        if (phase > probe_phase)
            enter_phase(phase);
        EACH_HOOKS (hooks)
            (*hooks)->tick();
        if (probe_recording() && !probe_shared->reply.all_on_since && !engine_starting())
            probe_shared->reply.all_on_since = wire_now();
    }
}

// A program whose main thread left by pthread_exit ends with its last thread, which must not be us.
static bool is_last_thread(void)
{
    char path[1];
    struct stat tasks;
    return readlink("/proc/self/exe", path, sizeof(path)) < 0 && errno == ENOENT &&
           stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 4; // ., .., main and this one
}

static void wait_for_request(uint32_t heartbeat)
{
    struct timespec timeout = {.tv_sec = 1};
    if (probe_capturing()) {
        int64_t deadline = probe_shared->request.deadline, left = deadline - wire_now();
        bool soon = deadline && left < TICK_NANOSECONDS;
        timeout = (struct timespec){.tv_nsec = !soon ? TICK_NANOSECONDS : left > 0 ? left : 0};
    }
    syscall(SYS_futex, &probe_shared->request.heartbeat, FUTEX_WAIT, heartbeat, &timeout);
}

static void *serve_requests(void *unused)
{
    pthread_setname_np(pthread_self(), "gputap");
    uint32_t last_heartbeat = 0;
    int64_t silence = 0, last_round = wire_now();
    bool holds_pages = false;
    while (!retired && (probe_capturing() || !is_last_thread())) {
        pthread_mutex_lock(&hooks_lock);
        uint32_t heartbeat = probe_shared->request.heartbeat;
        int64_t now = wire_now(), round = now - last_round;
        bool heard = heartbeat != last_heartbeat || probe_shared->request.capture != last_capture;
        silence = heard ? 0 : silence + (round < LONGEST_ROUND ? round : LONGEST_ROUND);
        last_round = now;
        last_heartbeat = heartbeat;

        if (!retired)
            follow_request(silence);
        if (!retired && !probe_capturing())
            torch_time_updates(wire_now() < probe_shared->request.pace_until);
        if (!retired)
            light_tend();
        pthread_mutex_unlock(&hooks_lock);

        holds_pages = probe_capturing() || (holds_pages && !memfd_release_pages());
        probe_shared->reply.heartbeat++;
        wait_for_request(heartbeat);
    }
    return unused;
}

static void retire_at_exit(void)
{
    if (atomic_exchange(&retired, true))
        return;
    // The exiting thread may hold a lock that a hook is waiting for, so this wait has an end.
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += 2;
    if (pthread_mutex_timedlock(&hooks_lock, &limit) != 0)
        return;
    if (probe_capturing())
        end_capture(WIRE_ENDED_BY_EXIT);
    light_end();
    pthread_mutex_unlock(&hooks_lock);
}

void probe_precede_destructors(void)
{
    atexit(retire_at_exit);
}

static void retire_in_child(void)
{
    probe_allow_fork();
    if (atomic_exchange(&retired, true))
        return;
    int saved_errno = errno;
    probe_phase = WIRE_PHASE_IDLE;
    stream_end_capture();
    light_in_child();
    memfd_disown();
    EACH_OF (all_hooks, hooks)
        if ((*hooks)->in_child)
            (*hooks)->in_child();
    errno = saved_errno;
}

bool probe_spawn(void *(*run)(void *))
{
    // The job's signals are never delivered to a thread of ours.
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

static void start(void)
{
    bool is_launched = supervisor_find();
    if (is_launched)
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    int fd = memfd_begin();
    if (fd < 0)
        return;
    pthread_atfork(probe_block_fork, probe_allow_fork, retire_in_child);
    probe_precede_destructors();
    pthread_mutex_lock(&hooks_lock);
    if (probe_spawn(serve_requests)) {
        atomic_store(&probe_shared->reply.version, WIRE_VERSION);
        if (is_launched && supervisor_greet(fd, false))
            follow_request(0);
    }
    pthread_mutex_unlock(&hooks_lock);
}

bool probe_start(void)
{
    static _Atomic bool attempted;
    int saved_errno = errno;
    if (!atomic_exchange(&attempted, true))
        start();
    errno = saved_errno;
    return probe_shared && probe_shared->reply.version;
}

__attribute__((constructor)) static void probe_load(void)
{
    probe_start();
}
