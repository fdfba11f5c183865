// Putting the Python hooks in and taking them out. That needs the GIL, which the job may hold for
// any length of time, so it is the work of a thread that nothing else waits for.
#include "probe/python/python.h"

#include <pthread.h>
#include <stdio.h>

#include "probe/comm/groups.h"
#include "probe/cuda/cuda.h"
#include "probe/cuda/driver.h"
#include "probe/kineto/engine.h"
#include "probe/launch/supervisor.h"
#include "probe/python/handover.h"
#include "probe/python/hook.h"
#include "probe/python/late.h"
#include "probe/python/names.h"
#include "probe/python/resting.h"
#include "probe/python/startup.h"
#include "probe/python/survey.h"
#include "probe/range/range.h"
#include "probe/range/torch_binding.h"

#define WORKER_NAP 1000000
#define MAINTENANCE_INTERVAL 100000000
#define SEARCH_INTERVAL 200000000
#define START_PATIENCE INT64_C(2000000000)
#define NOT_PYTHON "the process is not running Python"
#define STOP_PATIENCE 100000000

static _Atomic enum python_presence presence;
static _Atomic bool is_searching;
static char version[32];
static const char *version_problem;

static _Atomic bool worker_running;
static _Atomic uint32_t attempted_capture;
static _Atomic uint32_t early_capture;    // it began before the interpreter
static _Atomic uint32_t settled_capture;  // its worker has put in what it could
static _Atomic bool in_forked_child;      // whose interpreter has yet to hear of the fork
static const struct call_hook *installed; // under the GIL

static void report_pystack(enum wire_source_state state, const char *reason)
{
    if (probe_wants(WIRE_SOURCE_PYSTACK))
        probe_report(WIRE_SOURCE_PYSTACK, state, "%s", reason);
}

static bool wants_step_entry(void)
{
    return probe_shared->request.step_entry[0];
}

// Steps can still come from torch's ranges, unless the user named a function.
static void report_failure(enum wire_source_state state, const char *reason)
{
    report_pystack(state, reason);
    probe_report(WIRE_SOURCE_STEPS,
                 wants_step_entry() ? WIRE_SOURCE_UNAVAILABLE : WIRE_SOURCE_WAITING, "%s", reason);
}

static void remove_hooks(void)
{
    const struct call_hook *hook = installed;
    installed = NULL;
    calls_capture = 0;
    resting_set_hook(NULL);
    if (hook) {
        hook->remove();
        gc_hook_remove();
    }
}

static void install_hooks(uint32_t capture)
{
    char requested[sizeof(probe_shared->request.step_entry)];
    snprintf(requested, sizeof(requested), "%.*s", (int)sizeof(requested) - 1,
             probe_shared->request.step_entry);
    struct step_entry entry = {0};
    const char *entry_problem = survey_job(requested, &entry);
    late_begin(early_capture == capture, entry_problem ? requested : NULL);
    startup_watch_forks();
    if (groups_survey_is_due())
        groups_survey();
    roles_reset(*requested ? &entry : NULL);
    if (early_capture == capture && !range_trigger)
        roles_await_origin();

    bool wants_calls = probe_wants(WIRE_SOURCE_PYSTACK);
    const struct call_hook *hook = py.layout.minor < 12 ? &profile_hook : &monitoring_hook;
    handover_begin();
    if (wants_calls)
        gc_hook_install();
    const char *problem = hook->install(wants_calls);
    if (problem) {
        gc_hook_remove();
        report_failure(WIRE_SOURCE_UNAVAILABLE, problem);
        return;
    }
    installed = hook;
    calls_begin(capture);
    resting_set_hook(hook);
    report_pystack(WIRE_SOURCE_ON, "");
    if (entry_problem)
        probe_report(WIRE_SOURCE_STEPS,
                     late_awaits_entry ? WIRE_SOURCE_WAITING : WIRE_SOURCE_UNAVAILABLE, "%s",
                     entry_problem);
    else
        probe_report_on(WIRE_SOURCE_STEPS);
}

static bool survey_is_due(void)
{
    return groups_survey_is_due() || late_is_due();
}

static void maintain_hooks(void)
{
    torch_binding_hook();
    resting_tend();
    const char *missed = installed->maintain && !resting_now() ? installed->maintain() : NULL;
    if (missed && calls_active())
        report_pystack(WIRE_SOURCE_ON, missed);
    if (!resting_now())
        calls_catch_up();
    if (!survey_is_due())
        return;
    thread_hide_own(true);
    if (late_is_due())
        late_survey();
    if (groups_survey_is_due())
        groups_survey();
    thread_hide_own(false);
}

static bool serving(uint32_t capture)
{
    return probe_capturing() && stream_capture == capture;
}

/** torch.profiler is stopped from a hook, so they stay for it, or until the next capture's come. */
static bool lingering(void)
{
    return session_armed && (!probe_capturing() || cuda_in_burst());
}

static bool has_regular_work(void)
{
    return (installed->maintain && !resting_now()) || session_armed || engine_pending() ||
           torch_binding_is_due();
}

/** Sleeps until there is work that needs the GIL. */
static void wait_for_work(uint32_t capture, uint32_t phase)
{
    int64_t due = wire_now() + MAINTENANCE_INTERVAL;
    bool is_keen = phase == WIRE_PHASE_STEPS && !range_is_armed();
    while ((serving(capture) || lingering()) && probe_phase == phase && !survey_is_due() &&
           !resting_is_due() && (wire_now() < due || !has_regular_work()))
        nanosleep(&(struct timespec){.tv_nsec = is_keen ? WORKER_NAP : 10 * WORKER_NAP}, NULL);
}

static void *serve_capture(void *unused)
{
    pthread_setname_np(pthread_self(), "gputap-python");
    uint32_t capture = attempted_capture;
    // Once the interpreter is shutting down, it is left alone for good.
    if (!py.Py_IsInitialized())
        return unused;
    int previous_state = py.PyGILState_Ensure();
    if (serving(capture))
        install_hooks(capture);
    settled_capture = capture;
    while (installed && (serving(capture) || lingering())) {
        uint32_t phase = probe_phase;
        maintain_hooks();
        session_tend();
        if (session_armed) // it starts and stops from whichever hook runs next
            monitoring_hear_all();
        py_thread *thread = py.PyEval_SaveThread();
        wait_for_work(capture, phase);
        if (!py.Py_IsInitialized())
            return unused;
        py.PyEval_RestoreThread(thread);
    }
    remove_hooks();
    names_forget();
    py.PyGILState_Release(previous_state);
    worker_running = false;
    return unused;
}

static void search(void)
{
    static int64_t next_search;
    if (presence != PYTHON_ABSENT || atomic_exchange(&is_searching, true))
        return;
    if (presence == PYTHON_ABSENT && probe_is_due(&next_search, SEARCH_INTERVAL))
        presence = python_find(version, &version_problem);
    if (presence == PYTHON_FOUND)
        startup_watch();
    is_searching = false;
}

bool python_is_found(void)
{
    search();
    return presence == PYTHON_FOUND;
}

bool python_is_ready(void)
{
    return python_is_found() && !in_forked_child && py.Py_IsInitialized();
}

void python_await_hooks(void)
{
    if (!probe_capturing())
        return;
    py_thread *thread = py.PyEval_SaveThread();
    probe_catch_up();
    int64_t deadline = wire_now() + START_PATIENCE;
    while (worker_running && settled_capture != attempted_capture && wire_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = WORKER_NAP / 10}, NULL);
    py.PyEval_RestoreThread(thread);
}

void python_recover_from_fork(void)
{
    if (!in_forked_child)
        return;
    remove_hooks();
    names_forget();
    in_forked_child = false;
    python_await_hooks();
}

// A launch reaches every process of a job. With -t gpu alone, those that use no GPU pay nothing.
static bool waits_for_gpu(void)
{
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)
        if (probe_wants(source) != (source == WIRE_SOURCE_GPU || source == WIRE_SOURCE_STEPS))
            return false;
    return early_capture == stream_capture && !wants_step_entry() && !driver_device_count();
}

struct py_thread *python_own_thread(void)
{
    return presence == PYTHON_FOUND && py.Py_IsInitialized() ? py.PyGILState_GetThisThreadState()
                                                             : NULL;
}

static void tick(void)
{
    uint32_t capture = stream_capture;
    search();
    if (presence == PYTHON_FOUND)
        handover_watch_torch();
    if (attempted_capture == capture)
        return;
    probe_report_version(WIRE_SOURCE_PYSTACK, version);
    if (presence == PYTHON_UNSUPPORTED) {
        char reason[WIRE_TEXT_SIZE];
        snprintf(reason, sizeof(reason),
                 "Python %s %s; gputap needs CPython 3.%d to 3.%d with the GIL", version,
                 version_problem, PYTHON_OLDEST_MINOR, PYTHON_NEWEST_MINOR);
        report_failure(WIRE_SOURCE_UNAVAILABLE, reason);
        attempted_capture = capture;
    } else if (!python_is_ready()) {
        early_capture = capture;
        report_pystack(WIRE_SOURCE_WAITING, NOT_PYTHON);
        probe_report(WIRE_SOURCE_STEPS,
                     wants_step_entry() && !supervisor_is_known() ? WIRE_SOURCE_UNAVAILABLE
                                                                  : WIRE_SOURCE_WAITING,
                     NOT_PYTHON);
    } else if (waits_for_gpu()) {
        probe_report(WIRE_SOURCE_STEPS, WIRE_SOURCE_WAITING,
                     "the process has not used CUDA; add torch to -t");
    } else if (!worker_running) { // else the last capture's worker still waits for the GIL
        attempted_capture = capture;
        worker_running = true;
        if (!probe_spawn(serve_capture)) {
            worker_running = false;
            report_failure(WIRE_SOURCE_UNAVAILABLE,
                           "the job cannot start a thread; raise its limit on processes");
        }
    }
}

static void stop(void)
{
    int64_t deadline = wire_now() + STOP_PATIENCE;
    while (worker_running && wire_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = WORKER_NAP}, NULL);
}

static void in_child(void)
{
    in_forked_child = presence == PYTHON_FOUND && py.Py_IsInitialized();
    worker_running = is_searching = false;
}

const struct probe_hooks python_hooks = {.tick = tick, .stop = stop, .in_child = in_child};

void hook_idle(void)
{
    // The child has no worker to do this.
    if (in_forked_child)
        remove_hooks();
}

struct wire_site python_current_site(void)
{
    py_thread *thread = calls_active() ? python_own_thread() : NULL;
    py_frame *frame = thread ? frame_or_caller(frame_on_top(thread)) : NULL;
    if (!frame)
        return (struct wire_site){0};
    return (struct wire_site){names_known_function(frame_code(frame)), frame_offset(frame)};
}

bool python_follows_every_thread(void)
{
    return calls_active() && py.layout.minor >= 12;
}

bool python_follows_update(void)
{
    return calls_active() && roles_in_update();
}
