#include "analysis/calls/waits.h"

#include "analysis/activity.h"
#include "analysis/places.h"
#include "base/words.h"
#include "trace/nodes.h"

#define LEAST_BUSY_SHARE 0.1
#define SILENT_SHARE 0.9
#define LEAST_SILENCE 500000000

bool is_blocking_builtin(const char *name)
{
    static const char blocking[] = "accept _accept acquire input pause poll read readline recv "
                                   "recv_into recvfrom recvmsg select sigwait sleep wait waitid "
                                   "waitpid";
    // "lock.acquire" in a capture; "<built-in method acquire of _thread.lock ...>" from torch.
    const char *function = strrchr(name, '.');
    if (STARTS_WITH(name, "<built-in method ", "<built-in function "))
        function = strchr(name + strlen("<built-in "), ' ');
    function = function ? function + 1 : name;
    size_t size = strcspn(function, " >");
    return is_listed(function, size, blocking) ||
           (is_listed(function, size, "get join") && CONTAINS(name, "queue", "thread"));
}

bool is_wait(const struct trace *trace, const struct call *call)
{
    // A built-in that blocked before the recording began is not seen: its caller gets the time.
    if (call->was_innermost)
        return true;
    const struct symbol *symbol = &trace->symbols.items[call->symbol];
    if (call->kind == EVENT_C_CALL)
        return call->layer == LAYER_BLOCKED;
    // Likewise in an imported trace, which does not say what was running when it began.
    struct trace_node node = trace_node_of(trace, trace->tracks.items[call->track].process);
    return call->count == 1 && call->self > SILENT_SHARE * (node.end - node.start) &&
           !is_written_by_user(symbol);
}

uint32_t silent_call(const struct trace *trace, const struct calls *calls, uint32_t track)
{
    for (size_t id = 1; id < calls->tree.count; id++) {
        const struct call *call = &calls->tree.items[id];
        if (call->track != track || !call->was_innermost || !(KIND_BIT(call->kind) & PYTHON_KINDS))
            continue;
        struct trace_node node = trace_node_of(trace, trace->tracks.items[track].process);
        if (call->self == call->total &&
            call->self > MAX(LEAST_SILENCE, SILENT_SHARE * (node.end - node.start)))
            return id;
    }
    return 0;
}

struct thread_use {
    int64_t busy, seen;
};

/** Fills `uses`, by track, and moves *busiest to any busier track of the process. */
static struct error *measure(const struct trace *trace, uint32_t process, struct thread_use *uses,
                             size_t *busiest)
{
    const struct activity *activity;
    struct error *error = activity_of(trace, process, &activity);
    for (size_t id = 1; !error && id < activity->calls.tree.count; id++) {
        const struct call *call = &activity->calls.tree.items[id];
        if (!(KIND_BIT(call->kind) & PYTHON_KINDS))
            continue;
        struct thread_use *use = &uses[call->track];
        use->seen = time_add(use->seen, call->self);
        use->busy = time_add(use->busy, is_wait(trace, call) ? 0 : call->self);
        if (use->busy > uses[*busiest].busy)
            *busiest = call->track;
    }
    return error;
}

static bool takes_steps(const struct process_parts *parts)
{
    return parts->kinds & KIND_BIT(EVENT_STEP);
}

static struct error *find_on_node(const struct trace *trace, struct trace_node node,
                                  struct thread_use *uses, bool *drives_job)
{
    size_t none = trace->tracks.count, busiest = none;
    bool any_steps = false;
    for (uint32_t process = node.first_process; process < node.end_process; process++)
        any_steps |= takes_steps(&trace->parts.items[process]);

    for (uint32_t process = node.first_process; process < node.end_process; process++) {
        if (any_steps && !takes_steps(&trace->parts.items[process]))
            continue;
        if (any_steps)
            busiest = none;
        struct error *error = measure(trace, process, uses, &busiest);
        if (error)
            return error;
        if (any_steps && busiest != none)
            drives_job[busiest] = true;
    }
    if (any_steps)
        return NULL;
    bool works = uses[busiest].busy > LEAST_BUSY_SHARE * uses[busiest].seen;
    for (uint32_t process = node.first_process; process < node.end_process; process++)
        VECTOR_EACH (track, &trace->parts.items[process].tracks)
            drives_job[*track] = !works || *track == busiest;
    return NULL;
}

struct error *find_driving_threads(const struct trace *trace, bool *drives_job)
{
    SCOPED(memory) struct thread_use *uses = calloc(trace->tracks.count + 1, sizeof(*uses));
    if (!uses)
        return error_no_memory();
    struct error *error = NULL;
    for (uint32_t process = 0; !error && process < trace->processes.count;) {
        struct trace_node node = trace_node_of(trace, process);
        error = find_on_node(trace, node, uses, drives_job);
        process = node.end_process;
    }
    return error;
}
