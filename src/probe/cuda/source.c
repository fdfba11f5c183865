// The `gpu` source: when CUPTI is taken, and when it is given up.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "abi/cuda_toolkit.h"
#include "probe/cuda/buffers.h"
#include "probe/cuda/cuda.h"
#include "probe/cuda/cupti_library.h"
#include "probe/cuda/devices.h"
#include "probe/cuda/graphs.h"
#include "probe/cuda/read.h"
#include "probe/cuda/records.h"
#include "probe/cuda/rivals.h"
#include "probe/cuda/session.h"
#include "probe/library.h"
#include "probe/range/profiler_api.h"
#include "probe/range/range.h"

#define FLUSH_INTERVAL (100 * MILLISECOND)
#define TAIL_PATIENCE (1500 * MILLISECOND)
#define TAIL_QUIET (20 * MILLISECOND)
#define TAIL_POLL (5 * MILLISECOND)
#define RIVAL_PATIENCE (10 * SECOND)
#define JOB_PATIENCE (250 * MILLISECOND)
#define LINKED_RIVAL "the job's own profiler (torch.profiler or the like)"

enum stage {
    STAGE_WAITING,  // for the job to use CUDA
    STAGE_WATCHING, // for a tick, in case a rival was halfway through starting
    STAGE_PREPARED,
    STAGE_RECORDING,
    STAGE_OVER,
};

// Shared by the probe's thread and the job's.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum stage stage;
static int64_t next_flush;
static struct {
    uint64_t loans;
    int64_t limit; // 0 unless it is awaited
} tail;            // the work that a capture range has launched
static _Atomic bool rival_came, is_child, was_injected;
static _Atomic bool stands_by; // between captures, to follow graphs
static bool stands_by_once;

// What a burst has cost. Switching may hold up the job's calls, so all of its time counts; of the
// time in between, only what our thread computed.
static int64_t cost;

static int64_t thread_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void close_session(void)
{
    int64_t start = wire_now();
    session_close();
    if (!stands_by)
        subscription_release();
    if (stage == STAGE_RECORDING && cuda_in_burst())
        records_switch(false, start, cost + wire_now() - start);
}

static void give_up(void)
{
    close_session();
    stage = STAGE_OVER;
}

static void concede_to(const char *rival)
{
    if (cuda_in_burst())
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "%s is using CUPTI, which serves one profiler at a time; the watch tries "
                     "again once it has finished",
                     rival);
    else if (stage == STAGE_RECORDING)
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_ON,
                     "GPU events end early: %s started, and CUPTI serves one profiler at a time; "
                     "attach again once it has finished, before torch 2.15 with --engine torch",
                     rival);
    else
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "%s is using CUPTI, which serves one profiler at a time; attach when it is "
                     "not running",
                     rival);
    give_up();
}

static void concede_if_rival_came(void)
{
    if (rival_came && stage != STAGE_WAITING && stage != STAGE_OVER)
        concede_to(LINKED_RIVAL);
}

static void give_up_if_cupti_failed(void)
{
    if (!cupti_failure() || (stage != STAGE_PREPARED && stage != STAGE_RECORDING))
        return;
    probe_report(WIRE_SOURCE_GPU, cuda_in_burst() ? WIRE_SOURCE_UNAVAILABLE : WIRE_SOURCE_ON,
                 "GPU events end early: CUPTI failed for good (%s); restart the job to trace its "
                 "GPU again",
                 cupti_failure());
    stands_by = false;
    give_up();
}

/** For the job's threads, which may be in a callback that holds up a call of ours. */
static bool lock_within(int64_t patience)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    int64_t nanoseconds = limit.tv_nsec + patience;
    limit.tv_sec += nanoseconds / SECOND;
    limit.tv_nsec = nanoseconds % SECOND;
    return !is_child && pthread_mutex_timedlock(&lock, &limit) == 0;
}

static void give_way(void)
{
    rival_came = true;
    if (!lock_within(RIVAL_PATIENCE))
        return;
    stands_by = false;
    concede_if_rival_came();
    subscription_release();
    pthread_mutex_unlock(&lock);
}

/** Outside the lock, since it waits for a library being loaded, which may start CUDA. */
static const char *why_absent(void)
{
    char path[1];
    const char *reason = "this process has not used CUDA; if the job runs on a GPU, attach to the "
                         "worker that nvidia-smi lists";
    bool is_rocm = library_path("libamdhip64", path, sizeof(path));
    if (cuda_in_burst())
        reason = "this process has not used CUDA; its kernels are recorded once it does";
    if (is_rocm && cuda_in_burst())
        reason = "the job runs on ROCm, whose kernels a watch cannot record; use 'gputap attach "
                 "--engine torch'";
    else if (is_rocm)
        reason = "the job runs on ROCm, whose kernels gputap records only through torch.profiler; "
                 "use --engine torch, or rocprofv3 for a job without torch";
    else if (!driver_find() && access("/dev/nvidiactl", F_OK) != 0 && access("/dev/dxg", F_OK) != 0)
        reason = "no NVIDIA driver is visible to the job; if the host has a GPU, install its "
                 "driver or pass the GPU to the container";
    return reason;
}

static bool conceded(void)
{
    const char *rival = rivals_find();
    if (!rival && rival_came)
        rival = LINKED_RIVAL;
    if (rival)
        concede_to(rival);
    return rival;
}

static void watch(int newest_major)
{
    rival_came = false;
    if (!cupti_load(newest_major)) {
        stage = STAGE_OVER;
    } else if (!rivals_watch(give_way)) {
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "a library in the job uses CUPTI, and gputap could not arrange to give way to "
                     "it; attach again once the job has finished loading");
        stage = STAGE_OVER;
    } else if (!conceded()) {
        stage = STAGE_WATCHING;
    }
}

/** False while the driver is still starting. */
static bool meet_driver(void)
{
    devices_survey();
    if (stage == STAGE_RECORDING)
        records_write_devices();
    return devices_are_known();
}

/** Without the source, only to hear the calls that begin and end a capture range. */
static bool wants_cupti(void)
{
    return probe_wants(WIRE_SOURCE_GPU) || profiler_api_is_wanted();
}

static void prepare(void)
{
    struct kineto_state kineto = kineto_state();
    if (conceded())
        return;
    if (!probe_wants(WIRE_SOURCE_GPU)) {
        stage = subscription_take() == CUPTI_OK ? STAGE_PREPARED : STAGE_OVER;
        profiler_api_subscribe();
        return;
    }
    // CUPTI's known faults gather around switching it, so it is switched no more than need be.
    bool sets_up = !session_has_set_up();
    bool rehearses = sets_up && (cuda_in_burst() || !range_keeps_recording());
    int64_t start = wire_now();
    bool opened = session_open(kineto) && (!rehearses || session_rehearse());
    // No share of the time makes up for what happens once.
    if (sets_up)
        cost -= wire_now() - start;
    if (!opened) {
        give_up();
        return;
    }
    stage = STAGE_PREPARED;
    profiler_api_subscribe();
    probe_report_on(WIRE_SOURCE_GPU);
}

static void deliver(void)
{
    records_drain();
    if (buffers_overdrawn()) {
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_ON,
                     "GPU events end early: more of them were pending than fit in %d MB; CUDA 12.9 "
                     "and later can drop the excess and carry on",
                     BUFFER_BUDGET * BUFFER_SIZE >> 20);
        give_up();
    } else if (wire_now() >= next_flush) {
        session_flush();
        next_flush = wire_now() + FLUSH_INTERVAL;
    }
}

/** So that what has run is in the trace, should the job be killed. */
static void flush_after_wait(const struct cupti_callback_data *call)
{
    if (call->site == CUPTI_CALL_ENTER || !lock_within(JOB_PATIENCE))
        return;
    if (stage == STAGE_RECORDING)
        session_flush();
    pthread_mutex_unlock(&lock);
}

static void record_if_asked(void)
{
    if (stage != STAGE_PREPARED || !probe_wants(WIRE_SOURCE_GPU) || !range_keeps_recording())
        return;
    if (!session_record()) {
        give_up();
        return;
    }
    stage = STAGE_RECORDING;
    if (cuda_in_burst())
        records_switch(true, wire_now(), 0);
    else if (probe_shared->request.settings.flushes_on_synchronize)
        subscription_follow(INTEREST_WAITS, flush_after_wait);
}

static bool has_launched_work_run(uint64_t loans)
{
    session_flush();
    return !buffers_outstanding(loans) && records_caught_up(TAIL_QUIET);
}

/** Between capture ranges tracing is off, once the last one's work has run. */
static void follow_ranges(void)
{
    if (range_keeps_recording()) {
        records_reopen_window();
        tail.limit = 0;
        return;
    }
    if (!tail.limit) {
        records_close_window(wire_now());
        tail.loans = buffers_loans();
        tail.limit = wire_now() + TAIL_PATIENCE;
    }
    if (has_launched_work_run(tail.loans) || wire_now() >= tail.limit) {
        session_pause();
        stage = STAGE_PREPARED;
        tail.limit = 0;
    }
}

/** `absence` is why the driver cannot be used, or NULL. */
static void advance(const char *absence)
{
    concede_if_rival_came();
    give_up_if_cupti_failed();
    if (stage == STAGE_WAITING) {
        if (absence)
            probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_WAITING, "%s", absence);
        else
            watch(driver_newest_toolkit());
        return;
    }
    bool meets = !absence && stage != STAGE_OVER && !devices_are_known() && meet_driver();
    if (stage == STAGE_WATCHING)
        prepare();
    // By now CUDA and CUPTI have registered their own exit handlers.
    static bool precedes;
    if (meets && !precedes)
        probe_precede_destructors();
    precedes |= meets;
    record_if_asked();
    if (stage == STAGE_RECORDING)
        deliver();
    if (stage == STAGE_RECORDING && range_trigger)
        follow_ranges();
}

static void stand_by(const char *how_long)
{
    stands_by = cupti_load(CUDA_NEWEST_MAJOR) && !rivals_find() && rivals_watch(give_way) &&
                subscription_take() == CUPTI_OK;
    stands_by_once = strcmp(how_long, "first") == 0;
    if (stands_by)
        subscription_follow(INTEREST_GRAPHS, graphs_note_call);
    else if (stage == STAGE_WAITING)
        rivals_unwatch();
}

/**
 * The driver calls this from cuInit, in the library that CUDA_INJECTION64_PATH names. No allocation
 * has been made yet; nor may the driver be asked for anything but its version.
 */
__attribute__((visibility("default"))) int InitializeInjection(void);
int InitializeInjection(void)
{
    const char *graphs = getenv(WIRE_GRAPHS_VARIABLE);
    was_injected = true;
    if (!probe_start() || !(graphs || probe_capturing()) || !driver_find() ||
        !lock_within(JOB_PATIENCE))
        return 1;
    if (graphs)
        stand_by(graphs);
    if (probe_capturing() && wants_cupti() && stage == STAGE_WAITING) {
        watch(CUDA_NEWEST_MAJOR);
        if (stage == STAGE_WATCHING)
            prepare();
        record_if_asked();
        probe_precede_destructors();
    }
    pthread_mutex_unlock(&lock);
    return 1;
}

static void tick(void)
{
    if (!wants_cupti())
        return;
    if (is_child) {
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_UNAVAILABLE,
                     "this process was forked from one that uses CUDA, and so cannot; start "
                     "workers that need the GPU with 'spawn'");
        return;
    }
    // In a session that began inside cuInit, the survey finds out.
    const char *absence = stage != STAGE_WAITING || driver_device_count() ? NULL : why_absent();
    pthread_mutex_lock(&lock);
    int64_t (*clock)(void) = stage == STAGE_RECORDING ? thread_time : wire_now;
    int64_t start = clock();
    advance(absence);
    cost += clock() - start;
    bool holds_cupti = stage == STAGE_PREPARED || stage == STAGE_RECORDING;
    pthread_mutex_unlock(&lock);
    // Outside the lock: this waits for a library being loaded, whose constructor may be a rival.
    if (holds_cupti)
        rivals_watch(give_way);
}

// The GPU is behind the CPU. Tracing stays on, because disabling it is not documented to keep the
// records of work that has yet to run; synchronising could break a graph capture or never return.
static void await_launched_work(void)
{
    uint64_t loans = buffers_loans();
    int64_t limit = wire_now() + TAIL_PATIENCE;
    while (stage == STAGE_RECORDING && wire_now() < limit && !buffers_overdrawn() &&
           !cupti_failure()) {
        if (has_launched_work_run(loans))
            return;
        pthread_mutex_unlock(&lock);
        nanosleep(&(struct timespec){.tv_nsec = TAIL_POLL}, NULL);
        pthread_mutex_lock(&lock);
    }
}

static void end_capture(bool may_wait)
{
    if (is_child)
        return;
    pthread_mutex_lock(&lock);
    if (stage == STAGE_RECORDING && !devices_are_known())
        meet_driver();
    stands_by = stands_by && (cuda_in_burst() || !stands_by_once);
    // A burst has its own margins, and tells of the kernels that have yet to run.
    if (!cuda_in_burst()) {
        records_close_window(probe_shared->reply.stopped_at);
        if (may_wait)
            await_launched_work();
    }
    give_up_if_cupti_failed();
    close_session();
    if (stage == STAGE_RECORDING && !cuda_in_burst() && records_lack_kernels())
        probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_ON,
                     "kernels were launched, but CUPTI reported none; unless the job was only "
                     "capturing a graph, check that its CUPTI supports this GPU, and run it "
                     "without other profilers and TEARDOWN_CUPTI");
    cost = tail.limit = 0;
    devices_forget();
    if (!stands_by)
        rivals_unwatch();
    stage = STAGE_WAITING;
    pthread_mutex_unlock(&lock);
}

static void stop(void)
{
    end_capture(true);
}

static void at_exit(void)
{
    end_capture(false);
}

static void in_child(void)
{
    // A child that gets a probe of its own may use CUDA, unless its parent had.
    is_child = cupti.version || was_injected;
    cuda_read_retire();
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

const struct probe_hooks cuda_hooks = {tick, stop, at_exit, in_child};
