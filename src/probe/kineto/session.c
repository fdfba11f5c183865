#include "probe/kineto/session.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/kineto/engine.h"
#include "probe/kineto/profiler.h"
#include "probe/python/roles.h"
#include "probe/stream.h"

// How long a thread that runs a model is waited for, before the main thread is taken.
#define MODEL_PATIENCE (300 * MILLISECOND)
// The GPU is behind the CPU. Synchronising could break a graph capture, or never return.
#define DEVICE_TAIL (500 * MILLISECOND)
// How long a step's edge is waited for: there, no operator is under way on another thread.
#define STEP_PATIENCE (1000 * MILLISECOND)
#define RIVAL_PATIENCE (2000 * MILLISECOND)

/** What the calling thread is doing. */
enum place {
    PLACE_PROBE, // it is ours
    PLACE_ANY,
    PLACE_MAIN, // it is the main thread, between two instructions
    PLACE_MODEL,
    PLACE_STEP_EDGE,
};

_Atomic bool session_armed;

// All under the GIL, which torch may let go of during a turn.
static struct session {
    uint32_t capture;
    int fd;
    struct profiler_traits traits;
    bool running;
    uint64_t owner; // the id of the thread that started it
    int64_t planned_at, ended_at;
    int64_t hurried_at; // since when something in the job has waited for it to stop
    bool displaced;     // its trace was cancelled, and the job's own profiler may have Kineto
} session;
static py_thread *turn_holder;
static bool main_is_asked;

/** Whether the reply is still about the session's capture, which may have ended. */
static bool has_reply(void)
{
    return probe_shared->reply.capture == session.capture;
}

static bool in_capture(void)
{
    return probe_capturing() && stream_capture == session.capture;
}

static void publish(enum wire_engine_state state)
{
    if (has_reply())
        probe_shared->reply.engine.state = state;
}

static void disarm(const char *reason)
{
    if (reason && in_capture())
        engine_refuses(reason);
    profiler_forget();
    close(session.fd);
    session.running = false;
    session_armed = false;
}

static void start(void)
{
    if (profiler_is_taken() || session.hurried_at) {
        disarm("the job's own profiler is running, and torch has room for one; attach when it is "
               "not");
    } else if (!profiler_start()) {
        disarm("the job's torch.profiler raised an exception as it started; try --engine native");
    } else {
        session.running = true;
        session.owner = py.PyThreadState_GetID(py.PyThreadState_Get());
        publish(WIRE_ENGINE_RUNNING);
        if (in_capture())
            engine_started(session.traits.all_threads, session.traits.has_device);
    }
}

static bool output_is_awaited(void)
{
    const struct wire_reply *reply = &probe_shared->reply;
    return has_reply() && (in_capture() || (reply->ending != WIRE_ENDED_BY_SILENCE &&
                                            wire_now() < reply->stopped_at + WIRE_ENGINE_PATIENCE));
}

static void stop(void)
{
    if (session.displaced) {
        profiler_abandon();
        publish(WIRE_ENGINE_FAILED);
        return disarm(NULL);
    }
    bool saves = output_is_awaited();
    int64_t began = wire_now();
    publish(WIRE_ENGINE_SAVING);
    bool saved = profiler_disable(saves ? session.fd : -1) && saves;
    if (has_reply())
        probe_shared->reply.engine.stop_duration = wire_now() - began;
    publish(saved ? WIRE_ENGINE_SAVED : WIRE_ENGINE_FAILED);
    disarm(NULL);
}

static bool owner_is_gone(void)
{
    EACH_THREAD (thread)
        if (py.PyThreadState_GetID(thread) == session.owner)
            return false;
    return true;
}

/** The events went with their thread, but Kineto runs on. */
static void clear_orphan(void)
{
    if (!session.displaced)
        profiler_cancel();
    if (in_capture())
        engine_ends_early(WIRE_ENGINE_ORPHANED);
    publish(WIRE_ENGINE_FAILED);
    disarm(NULL);
}

/** Frees Kineto for the job, when the owner does not come to stop it. */
static void displace(void)
{
    profiler_cancel();
    session.displaced = true;
}

static bool start_is_due(enum place place)
{
    if (!probe_recording())
        return false;
    if (session.traits.all_threads)
        return place == PLACE_PROBE;
    int64_t since = probe_shared->reply.recording_since;
    since = since > session.planned_at ? since : session.planned_at;
    return place >= PLACE_MODEL || (place == PLACE_MAIN && wire_now() > since + MODEL_PATIENCE);
}

static bool stop_is_due(enum place place)
{
    if (in_capture() && !session.hurried_at)
        return false;
    session.ended_at = session.ended_at ?: wire_now();
    int64_t waited = wire_now() - session.ended_at - (session.traits.has_device ? DEVICE_TAIL : 0);
    if (session.traits.all_threads)
        return session.hurried_at || (place == PLACE_PROBE && (waited >= 0 || engine_overdue()));
    return session.hurried_at || engine_overdue() ||
           waited >= (place == PLACE_STEP_EDGE ? 0 : STEP_PATIENCE);
}

static bool is_fit_thread(enum place place)
{
    if (session.traits.all_threads)
        return true;
    bool owns = !session.running || py.PyThreadState_GetID(turn_holder) == session.owner;
    return place != PLACE_PROBE && owns && !profiler_in_backward();
}

static void take_turn(enum place place)
{
    if (!session_armed || turn_holder)
        return;
    int saved_errno = errno;
    turn_holder = py.PyThreadState_Get();
    if (!session.running && !in_capture())
        disarm(NULL);
    else if (!session.running && start_is_due(place) && is_fit_thread(place))
        start();
    else if (session.running && stop_is_due(place) && is_fit_thread(place))
        stop();
    else if (session.running && place == PLACE_PROBE && !session.traits.all_threads &&
             owner_is_gone())
        clear_orphan();
    else if (session.running && !session.displaced && session.hurried_at &&
             wire_now() > session.hurried_at + RIVAL_PATIENCE)
        displace();
    turn_holder = NULL;
    errno = saved_errno;
}

static int on_main_thread(void *unused)
{
    (void)unused;
    main_is_asked = false;
    take_turn(PLACE_MAIN);
    return 0;
}

/** For a main thread that calls no Python function, or has a profile function of its own. */
static void ask_main_thread(void)
{
    if (session_armed && !session.traits.all_threads && !main_is_asked &&
        (session.running ? stop_is_due(PLACE_MAIN) : start_is_due(PLACE_MAIN)))
        main_is_asked = py.Py_AddPendingCall(on_main_thread, NULL) == 0;
}

static void give_way(bool exiting)
{
    if (!session_armed || turn_holder == py.PyThreadState_Get())
        return;
    session.hurried_at = session.hurried_at ?: wire_now();
    while (turn_holder || (session.running && !session.displaced)) {
        if (in_capture() && session.running)
            engine_ends_early(exiting ? WIRE_ENGINE_EXITING : WIRE_ENGINE_GAVE_WAY);
        take_turn(PLACE_ANY);
        ask_main_thread();
        py_thread *thread = py.PyEval_SaveThread();
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        py.PyEval_RestoreThread(thread);
    }
}

static void plan(void)
{
    struct profiler_options options = {engine_serves(WIRE_SOURCE_GPU),
                                       engine_serves(WIRE_SOURCE_SHAPES),
                                       engine_serves(WIRE_SOURCE_MEMORY)};
    session = (struct session){.capture = stream_capture, .planned_at = wire_now()};
    enum profiler_plan outcome = profiler_plan(options, &session.traits);
    if (outcome == PROFILER_NOT_IMPORTED) {
        if (in_capture())
            engine_waits("the job had not finished importing torch; attach while it works");
        return;
    }
    session.fd = syscall(SYS_memfd_create, WIRE_ENGINE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (session.fd < 0) {
        disarm("the job cannot open another file; raise its limit");
    } else if (outcome == PROFILER_FORKED) {
        disarm("torch.profiler would call the GPU runtime, which a forked child such as a loader's "
               "worker must not; --engine native records its operators");
    } else if (outcome == PROFILER_UNKNOWN || !profiler_watch(give_way)) {
        disarm("this torch.profiler is not one that gputap can drive; use torch 2.1 or later, or "
               "a newer gputap");
    } else {
        session_armed = true;
        if (!in_capture())
            return;
        engine_waits("the job ran no Python in which torch.profiler could start; attach while it "
                     "works");
        probe_shared->reply.engine.fd = session.fd;
        publish(WIRE_ENGINE_PLANNED);
    }
}

void session_tend(void)
{
    if (!session_armed && !turn_holder && engine_pending())
        plan();
    take_turn(PLACE_PROBE);
    ask_main_thread();
}

void session_visit(void)
{
    if (session.running ? in_capture() && !session.hurried_at : !probe_recording())
        return;
    py_frame *frame = frame_on_top(py.PyThreadState_Get());
    const struct role *role = frame ? roles_of(frame_code(frame)) : NULL;
    take_turn(!role                                                   ? PLACE_ANY
              : role->kind == ROLE_UPDATE || role->kind == ROLE_ENTRY ? PLACE_STEP_EDGE
                                                                      : PLACE_MODEL);
}

void session_in_child(void)
{
    if (!atomic_exchange(&session_armed, false))
        return;
    if (session.running)
        profiler_drop_in_child();
    close(session.fd);
}
