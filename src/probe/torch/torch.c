// Registering the observer with the job's torch, and removing it.
#include "probe/torch/torch.h"

#include <pthread.h>

#include "probe/comm/groups.h"
#include "probe/comm/nccl.h"
#include "probe/comm/operators.h"
#include "probe/kineto/engine.h"
#include "probe/library.h"
#include "probe/range/range.h"
#include "probe/torch/api.h"
#include "probe/torch/observer.h"
#include "probe/torch/values.h"

#define SEARCH_INTERVAL 200000000

static _Atomic bool found;
static bool times_updates;
static const char *problem;
static _Atomic uint64_t handle, light_handle;
static _Atomic uint64_t inherited[2];
static _Atomic bool ever_registered, has_inherited;

// A thread whose copy of the callbacks is stale takes torch's lock at its next operator. In a
// child, that lock may be held for ever by a thread that did not survive the fork.
static void before_fork(void)
{
    if (ever_registered)
        torch_api_refresh_thread();
}

static void search(void)
{
    static int64_t next_search;
    void *library = !found && probe_is_due(&next_search, SEARCH_INTERVAL)
                        ? library_find("libtorch_cpu.so")
                        : NULL;
    if (!library)
        return;
    probe_block_fork();
    bool is_first = !found;
    if (is_first) {
        problem = torch_api_load(library);
        if (!problem)
            torch_values_load(library);
        groups_load(library);
        found = true;
    }
    probe_allow_fork();
    if (is_first) {
        probe_precede_destructors();
        pthread_atfork(before_fork, NULL, NULL);
    }
}

bool torch_is_observable(void)
{
    search();
    return found && !problem;
}

static void *remove_inherited(void *unused)
{
    for (int i = 0; i < 2; i++) {
        uint64_t leftover = atomic_exchange(&inherited[i], 0);
        if (leftover)
            torch.remove_callback(leftover);
    }
    return unused;
}

void torch_add_callback(_Atomic uint64_t *slot, struct torch_callback callback)
{
    remove_inherited(NULL);
    probe_block_fork();
    *slot = torch.add_global_callback(callback);
    ever_registered = true;
    probe_allow_fork();
}

void torch_remove_callback(_Atomic uint64_t *slot)
{
    probe_block_fork();
    if (*slot)
        torch.remove_callback(*slot);
    *slot = 0;
    probe_allow_fork();
}

static void stop(void)
{
    torch_remove_callback(&handle);
}

const char *torch_mark_updates(bool wanted)
{
    if (wanted)
        search();
    wanted = wanted && found && !problem;
    if (wanted && !light_handle)
        torch_add_callback(&light_handle, observer_of_light());
    else if (!wanted && light_handle)
        torch_remove_callback(&light_handle);
    if (!found)
        return "the process has not loaded torch; name the function that is a step with "
               "--step-entry MODULE:FUNCTION";
    return problem
               ? "gputap cannot observe this torch's optimizers; use torch 2.1 or later, a newer "
                 "gputap, or --step-entry MODULE:FUNCTION"
               : NULL;
}

void torch_time_updates(bool wanted)
{
    wanted = wanted && found && !problem;
    if (wanted && !times_updates)
        torch_add_callback(&handle, observer_of_pace());
    else if (!wanted && times_updates)
        stop();
    times_updates = wanted;
}

static void report(enum wire_source source, const char *fault)
{
    if (!probe_wants(source))
        return;
    if (!found)
        probe_report(source, WIRE_SOURCE_WAITING, "the process has not loaded torch");
    else if (fault)
        probe_report(source, WIRE_SOURCE_UNAVAILABLE,
                     "this torch %s; use --engine torch, torch 2.1 or later, or a newer gputap",
                     fault);
    else
        probe_report_on(source);
}

static bool observer_is_due(void)
{
    return range_needs_hooks() && !observer_is_redundant();
}

static void tick(void)
{
    torch_time_updates(false);
    if (handle && !observer_is_due())
        stop();
    if (handle)
        return;
    bool is_observable = torch_is_observable();
    engine_consider(found, problem);
    bool wanted = probe_wants(WIRE_SOURCE_TORCH);
    struct torch_callback callback;
    if (is_observable && !observer_prepare(wanted, &callback))
        problem = "runs in a process that has no thread-specific key left";
    else if (is_observable && observer_is_due())
        torch_add_callback(&handle, callback);
    report(WIRE_SOURCE_TORCH, problem);
    if (probe_wants(WIRE_SOURCE_COMM) && (found || !nccl_is_watched()))
        report(WIRE_SOURCE_COMM, problem ?: comm_prepare());
    report(WIRE_SOURCE_SHAPES,
           problem || torch_values_readable ? problem : "failed gputap's self-test of its tensors");
}

static void in_child(void)
{
    if (handle)
        inherited[0] = atomic_exchange(&handle, 0);
    if (light_handle)
        inherited[1] = atomic_exchange(&light_handle, 0);
    has_inherited = inherited[0] || inherited[1];
    times_updates = false;
}

void observer_idle(void)
{
    // On a thread of its own, which nobody misses if it meets a lock that the fork left held.
    if (has_inherited && atomic_exchange(&has_inherited, false))
        probe_spawn(remove_inherited);
}

const struct probe_hooks torch_hooks = {.tick = tick, .stop = stop, .in_child = in_child};
