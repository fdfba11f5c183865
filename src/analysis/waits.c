#include "analysis/waits.h"

#include <string.h>

#define LEAST_BUSY_SHARE 0.1

static bool has_blocking_name(const char *name)
{
    static const char *const blocking[] = {
        "accept",  "_accept",  "acquire", "get",       "join",     "pause",   "poll",
        "read",    "readline", "recv",    "recv_into", "recvfrom", "recvmsg", "select",
        "sigwait", "sleep",    "wait",    "waitid",    "waitpid",  "input",
    };
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; i < COUNT_OF(blocking); i++)
        if (strcmp(dot ? dot + 1 : name, blocking[i]) == 0)
            return true;
    return false;
}

bool is_wait(const struct trace *trace, const struct call *call)
{
    // A built-in that blocked before the recording began is not seen: its caller gets the time.
    if (call->was_innermost)
        return true;
    return call->kind == EVENT_C_CALL && has_blocking_name(trace->symbols.items[call->symbol].name);
}

struct activity {
    int64_t busy, seen;
};

/** Fills `activities`, by track, and moves *busiest to any busier track of the process. */
static struct error *measure(const struct trace *trace, uint32_t process,
                             struct activity *activities, size_t *busiest)
{
    SCOPED(calls) struct calls calls = {0};
    struct error *error = calls_read(trace, process, PYTHON_KINDS, &calls);
    for (size_t id = 1; !error && id < calls.tree.count; id++) {
        const struct call *call = &calls.tree.items[id];
        struct activity *activity = &activities[call->track];
        activity->seen = time_add(activity->seen, call->self);
        activity->busy = time_add(activity->busy, is_wait(trace, call) ? 0 : call->self);
        if (activity->busy > activities[*busiest].busy)
            *busiest = call->track;
    }
    return error;
}

static bool takes_steps(const struct process_parts *parts)
{
    return parts->kinds & KIND_BIT(EVENT_STEP);
}

struct error *find_driving_threads(const struct trace *trace, bool *drives_job)
{
    size_t none = trace->tracks.count, busiest = none;
    SCOPED(memory) struct activity *activities = calloc(none + 1, sizeof(*activities));
    if (!activities)
        return error_no_memory();
    bool any_steps = false;
    VECTOR_EACH (parts, &trace->parts)
        any_steps |= takes_steps(parts);

    for (uint32_t process = 0; process < trace->processes.count; process++) {
        if (any_steps && !takes_steps(&trace->parts.items[process]))
            continue;
        if (any_steps)
            busiest = none;
        struct error *error = measure(trace, process, activities, &busiest);
        if (error)
            return error;
        if (any_steps && busiest != none)
            drives_job[busiest] = true;
    }
    if (any_steps)
        return NULL;
    bool works = activities[busiest].busy > LEAST_BUSY_SHARE * activities[busiest].seen;
    for (size_t track = 0; track < none; track++)
        drives_job[track] = !works || track == busiest;
    return NULL;
}
