// Nothing worked, and a main thread made no call: the job may hang.
#include "analysis/calls/waits.h"
#include "analysis/rules/rule.h"
#include "trace/nodes.h"

#define WORK_KINDS (KIND_BIT(EVENT_STEP) | KIND_BIT(EVENT_KERNEL) | KIND_BIT(EVENT_OPERATOR))
#define MOST_POLLING_SHARE 0.1 // of the recording; launchers and watchdogs go on in a hang

static bool runs_python(const struct trace *trace, uint32_t process, const struct calls *calls)
{
    int64_t busy = 0;
    VECTOR_EACH (call, &calls->tree)
        if (call->count && KIND_BIT(call->kind) & PYTHON_KINDS && !is_wait(trace, call))
            busy = time_add(busy, call->self);
    struct trace_node node = trace_node_of(trace, process);
    return busy > MOST_POLLING_SHARE * (node.end - node.start);
}

static uint32_t main_thread(const struct trace *trace, uint32_t process)
{
    const struct trace_process *owner = &trace->processes.items[process];
    VECTOR_EACH (id, &trace->parts.items[process].tracks) {
        const struct trace_track *track = &trace->tracks.items[*id];
        if (track->type == TRACK_THREAD &&
            (track->id == owner->pid || track->id == owner->container_pid))
            return *id;
    }
    return NO_TRACK;
}

static struct error *report(void *context, uint32_t process, const struct activity *activity)
{
    struct inquiry *inquiry = context;
    const struct trace *trace = inquiry->trace;
    uint32_t id = silent_call(trace, &activity->calls, main_thread(trace, process));
    if (!id)
        return NULL;
    const struct call *call = &activity->calls.tree.items[id];
    struct finding *finding = finding_add(inquiry, &standstill_rule, process, UNKNOWN);
    finding->severity = SEVERITY_WARNING;
    finding->title = "The job may be stuck";
    finding->line = calls_line_of(&activity->calls, trace, (struct origin){id, call->symbol});
    SAY(finding,
        "No step, operator or kernel was recorded, and the main thread stayed in %.100s for %s "
        "without a call. It is blocked, idle, or in one long call or loop.",
        trace->symbols.items[call->symbol].name, TIME(call->self));
    finding->advice = "Run 'gputap diagnose' on the job, which says which of these, and where.";
    return NULL;
}

static void compare(struct inquiry *inquiry)
{
    const struct trace *trace = inquiry->trace;
    VECTOR_EACH (parts, &trace->parts)
        if (parts->kinds & WORK_KINDS)
            return;
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        const struct activity *activity;
        if ((inquiry->error = activity_of(trace, process, &activity)) ||
            runs_python(trace, process, &activity->calls))
            return;
    }
    inquiry->error = activities_visit(trace, PYTHON_KINDS, report, inquiry);
}

const struct rule standstill_rule = {.name = "standstill", .compare = compare};
