// How long a process waits in collectives, period by period. No other host's clock has a part in
// it.
#include "analysis/gpu/busy_time.h"
#include "analysis/steps/list.h"
#include "base/words.h"
#include "diagnose/slow/race.h"
#include "trace/memo.h"

static struct error *read_kernels(const struct trace *trace, uint32_t process, struct spans *out)
{
    SCOPED(map) struct map classes = {0};
    SCOPED(cursor)
    struct cursor *kernels =
        cursor_open(trace, select_process(trace, process, KIND_BIT(EVENT_KERNEL)));
    for (const struct event *kernel; (kernel = cursor_next(kernels));)
        if (work_class_of(trace, kernel, &classes) == WORK_COMPUTE)
            spans_add(out, kernel->start, event_end(kernel));
    return cursor_failure(kernels);
}

/** Those of the thread that runs most of them. */
static struct error *read_operators(const struct trace *trace, uint32_t process, struct spans *out)
{
    const struct process_parts *parts = &trace->parts.items[process];
    struct error *error = NULL;
    for (size_t i = 0; !error && parts->kinds & KIND_BIT(EVENT_OPERATOR) && i < parts->tracks.count;
         i++) {
        SCOPED(spans) struct spans found = {0};
        SCOPED(cursor)
        struct cursor *events =
            cursor_open(trace, select_tracks(&parts->tracks.items[i], 1, KIND_BIT(EVENT_OPERATOR)));
        for (const struct event *event; (event = cursor_next(events));)
            if (starts_with(trace->symbols.items[event->symbol].name, "aten::"))
                spans_add(&found, event->start, event_end(event));
        error = cursor_failure(events);
        if (found.failed || found.list.count > out->list.count) {
            struct spans fewer = *out;
            *out = found;
            found = fewer;
        }
    }
    return error;
}

static bool add_period(struct runner *runner, int64_t start, int64_t end)
{
    start = runner->periods.count ? MAX(start, vector_last(&runner->periods)->span.end) : start;
    return end <= start || vector_push(&runner->periods, (struct period){{start, end}, 0});
}

static struct error *read_steps(const struct trace *trace, struct runner *runner)
{
    SCOPED(step_list) struct step_list list = {0};
    struct error *error = step_list_read(trace, runner->process, &list);
    const char *boundary =
        trace_text_arg(trace, trace->processes.items[runner->process].args, "step_boundary");
    runner->has_steps = list.steps.count || boundary;
    bool fits = true;
    VECTOR_EACH (step, &list.steps) {
        fits &= !step_is_whole(step) || add_period(runner, step->start, event_end(step));
        // torch.profiler's steps do not say what they are.
        runner->trains |=
            (!boundary && !step->args) || cell_of_arg(trace, step->args, "updates").integer > 0;
    }
    return error ?: fits ? NULL : error_no_memory();
}

/** A server's ranks wait in a broadcast for the next request, which is no fault of its root's. */
static bool holds_up(const struct runner *runner, const struct comm_call *call)
{
    return call->duration != UNKNOWN &&
           (runner->trains || (call->request.op != OP_BROADCAST && call->request.op != OP_SCATTER));
}

static struct error *read_periods(const struct trace *trace, struct runner *runner)
{
    SCOPED(spans) struct spans waits = {0};
    SCOPED(spans) struct spans working = {0};
    struct error *error = read_steps(trace, runner);
    VECTOR_EACH (call, &runner->calls)
        if (holds_up(runner, *call))
            spans_add(&waits, (*call)->start, time_add((*call)->start, (*call)->duration));
    for (size_t i = 1; !runner->has_steps && i < waits.list.count; i++)
        waits.failed |= !add_period(runner, waits.list.items[i - 1].end, waits.list.items[i].end);
    if (!error && waits.list.count)
        error = (runner->has_gpu ? read_kernels : read_operators)(trace, runner->process, &working);
    spans_subtract(&waits, &working);
    VECTOR_EACH (period, &runner->periods)
        period->wait = spans_within(&waits, period->span);
    return error ?: waits.failed || working.failed ? error_no_memory() : NULL;
}

static struct error *memo_periods(struct memo *memo, struct runner *runner)
{
    memo_flag(memo, &runner->has_steps);
    memo_flag(memo, &runner->trains);
    size_t count = memo_count(memo, runner->periods.count);
    for (size_t i = 0; i < count && !memo->in.failed; i++) {
        if (!memo->is_writing && !vector_push(&runner->periods, (struct period){0}))
            return error_no_memory();
        struct period *period = &runner->periods.items[i];
        memo_instant(memo, &period->span.start);
        memo_instant(memo, &period->span.end);
        memo->in.failed |= period->span.end <= period->span.start ||
                           (i && period->span.start < period[-1].span.end);
        memo_integer(memo, &period->wait, 0, span_length(period->span));
    }
    return memo_end(memo);
}

struct error *runner_measure(const struct trace *trace, struct runner *runner)
{
    runner->has_gpu = trace->parts.items[runner->process].kinds & KIND_BIT(EVENT_KERNEL);
    SCOPED(memo) struct memo memo = {.trace = trace, .process = runner->process, .name = "periods"};
    bool is_recalled = memo_recall(&memo);
    struct error *error = is_recalled ? NULL : read_periods(trace, runner);
    if (!error && (is_recalled || memo_begin(&memo)))
        error = memo_periods(&memo, runner);
    VECTOR_EACH (period, &runner->periods) {
        runner->wait = time_add(runner->wait, period->wait);
        runner->length = time_add(runner->length, span_length(period->span));
    }
    return error;
}

struct phrase runner_name(const struct race *race, const struct runner *runner)
{
    const char *host = diagnosis_host_of(race->diagnosis, runner->process);
    SCOPED(buffer) struct buffer name = {0};
    if (runner->rank == UNKNOWN)
        buffer_printf(&name, "PID %d", race->trace->processes.items[runner->process].pid);
    else
        buffer_printf(&name, "Rank %d", runner->rank);
    if (*host)
        buffer_printf(&name, " on %s", host);
    return phrase_of(buffer_string(&name));
}

struct error *runner_cpu_use(const struct race *race, const struct runner *runner,
                             struct cpu_use *out)
{
    struct scheduling *scheduling = &race->surroundings->scheduling;
    struct error *error = scheduling->processes ? NULL : scheduling_read(race->trace, scheduling);
    *out = (struct cpu_use){0};
    if (error)
        return error;
    const struct process_schedule *process = &scheduling->processes[runner->process];
    const struct schedule *busiest = NULL;
    size_t end = vector_count_up_to(&scheduling->threads, totals.process, runner->process);
    for (size_t i = end - process->threads; i < end; i++) {
        const struct schedule *thread = &scheduling->threads.items[i].totals;
        bool assists = STARTS_WITH(scheduling->threads.items[i].subject, "gputap", "gloo",
                                   "pt_gloo", "pt_nccl", "pt_tcpstore");
        if (!assists && (!busiest || thread->running > busiest->running))
            busiest = thread;
    }
    if (!busiest || process->totals.observed <= 0)
        return NULL;
    double scale = (double)runner_period(runner) / (double)process->totals.observed;
    *out = (struct cpu_use){true, counter_round(scale * (double)busiest->running),
                            counter_round(scale * (double)busiest->runnable),
                            counter_round(scale * (double)process->throttled), process->allowed};
    return NULL;
}
