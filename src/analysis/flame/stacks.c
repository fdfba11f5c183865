#include "analysis/flame/stacks.h"

#include "analysis/activity.h"
#include "analysis/calls/waits.h"
#include "analysis/diff/scope.h"
#include "analysis/flame/sampled_stacks.h"
#include "analysis/samples/captured.h"
#include "base/print.h"

/** `key` tells the node from its siblings. 0 when out of memory. */
static uint32_t find_or_add(struct stacks *stacks, uint32_t key, struct stack_node node)
{
    uint64_t *id = map_slot(&stacks->node_by_path, map_pair(node.parent, key));
    if (!id || *id)
        return id ? *id : 0;
    if (!vector_push(&stacks->nodes, node))
        return 0;
    stacks->rank_count += !node.parent;
    *id = stacks->nodes.count - 1;
    return *id;
}

uint32_t stacks_find_node(struct stacks *stacks, uint32_t parent, uint32_t symbol, uint8_t kind)
{
    const struct stack_node *above = &stacks->nodes.items[parent];
    return find_or_add(stacks, symbol,
                       (struct stack_node){parent, symbol, above->rank, kind, above->lane, {0}});
}

void stacks_add_time(struct stacks *stacks, uint32_t node, enum measure measure, int64_t time)
{
    int64_t *sum = &stacks->nodes.items[node].time[measure];
    *sum = time_add(*sum, time);
}

struct running {
    int64_t end;
    uint32_t node;
    size_t outer; // the index, plus 1, of the span that contains it
    bool is_idle;
};

struct thread {
    VECTOR(struct running) spans;
    int64_t now;
    const struct lane *steps; // the time that counts; NULL for all
};

static void scoped_thread(struct thread *thread)
{
    vector_free(&thread->spans);
}

/** Gives each moment up to `time` to the span that began last of those then running. */
static void advance(struct stacks *stacks, struct thread *thread, int64_t time)
{
    for (; thread->spans.count; thread->spans.count--) {
        const struct running *top = vector_last(&thread->spans);
        int64_t until = MAX(thread->now, MIN(top->end, time));
        if (!top->is_idle)
            stacks_add_time(stacks, top->node, MEASURE_CPU,
                            thread->steps ? lane_overlap(thread->steps, thread->now, until)
                                          : until - thread->now);
        thread->now = until;
        if (top->end > time)
            break;
    }
    thread->now = time;
}

/** Whether the span's own time, between the calls within it, is a wait. */
static bool blocks(const struct trace *trace, const struct event *span)
{
    if (span->kind == EVENT_C_CALL)
        return is_blocking_builtin(trace->symbols.items[span->symbol].name);
    struct call call = {.kind = span->kind,
                        .track = span->track,
                        .symbol = span->symbol,
                        .count = 1,
                        .self = span->duration,
                        .was_innermost = span->flags & EVENT_OPEN_START};
    return event_is(span, PYTHON_KINDS) && is_wait(trace, &call);
}

static struct error *add_thread(const struct trace *trace, uint32_t track, bool drives_job,
                                const struct lane *steps, uint32_t root, struct stacks *stacks)
{
    SCOPED(thread) struct thread thread = {.steps = steps};
    // An imported file repeats the host's ranges on the GPU's streams.
    if (trace->tracks.items[track].type != TRACK_THREAD)
        return NULL;
    struct selection calls = select_tracks(&track, 1, PYTHON_KINDS | OPERATOR_KINDS | API_KINDS);
    if (steps) {
        calls.start = steps->stretches.items[0].start;
        calls.end = vector_last(&steps->stretches)->end;
    }
    SCOPED(cursor) struct cursor *events = cursor_open(trace, calls);
    for (const struct event *event; (event = cursor_next(events));) {
        advance(stacks, &thread, event->start);
        // A range begins inside __enter__ and outlasts it; it belongs to the function around both.
        size_t outer = thread.spans.count;
        while (outer && thread.spans.items[outer - 1].end < event_end(event))
            outer = thread.spans.items[outer - 1].outer;
        struct running *caller = outer ? &thread.spans.items[outer - 1] : NULL;
        if (caller && event->flags & EVENT_OPEN_START)
            caller->is_idle = false;
        uint32_t node =
            stacks_find_node(stacks, caller ? caller->node : root, event->symbol, event->kind);
        struct running span = {event_end(event), node, outer, !drives_job && blocks(trace, event)};
        if (!span.node || !vector_push(&thread.spans, span))
            return error_no_memory();
    }
    advance(stacks, &thread, TIME_LIMIT);
    return cursor_failure(events);
}

struct path {
    VECTOR(const struct call *) calls; // innermost first
};

static bool add_callers(struct path *path, const struct calls *calls, uint32_t id, bool with_ranges)
{
    for (; id; id = calls->tree.items[id].parent) {
        const struct call *call = &calls->tree.items[id];
        if ((with_ranges || call->kind != EVENT_RANGE) && !vector_push(&path->calls, call))
            return false;
    }
    return true;
}

/** The node under which a launch's work goes; 0 when out of memory. */
static uint32_t node_of_launch(struct stacks *stacks, const struct calls *calls, uint32_t root,
                               const struct launch *launch)
{
    SCOPED(vector) struct path path = {0};
    // Ranges enclose Python calls as often as not, so they have no place below a Python stack.
    if (!add_callers(&path, calls, launch->op, !launch->origin.python) ||
        !add_callers(&path, calls, launch->origin.python, true))
        return 0;
    uint32_t node = root;
    while (node && path.calls.count) {
        const struct call *call = path.calls.items[--path.calls.count];
        node = stacks_find_node(stacks, node, call->symbol, call->kind);
    }
    return node;
}

static bool was_launched_in(const struct lane *steps, const struct activity *activity,
                            const struct gpu_work *work)
{
    if (work->has_launch)
        return lane_contains(steps, work->launch.start);
    return !activity->api_calls && lane_contains(steps, work->start);
}

static struct error *add_gpu_work(const struct trace *trace, uint32_t process,
                                  const struct lane *steps, uint32_t root, struct stacks *stacks)
{
    const struct activity *activity;
    struct error *error = activity_of(trace, process, &activity);
    if (error)
        return error;
    SCOPED(map) struct map node_by_origin = {0};
    VECTOR_EACH (work, &activity->work) {
        if (steps && !was_launched_in(steps, activity, work))
            continue;
        const struct launch *launch = &work->launch;
        uint64_t *above = map_slot(&node_by_origin, map_pair(launch->origin.python, launch->op));
        if (above && !*above)
            *above = node_of_launch(stacks, &activity->calls, root, launch);
        uint32_t node =
            above && *above ? stacks_find_node(stacks, *above, work->symbol, work->kind) : 0;
        if (!node)
            return error_no_memory();
        stacks_add_time(stacks, node, MEASURE_GPU, work->end - work->start);
    }
    return NULL;
}

/** `scope` may be NULL. */
static struct error *add_processes(const struct trace *trace, int32_t rank,
                                   const struct scope *scope, enum measure measure,
                                   struct stacks *stacks)
{
    SCOPED(memory) bool *drives_job = calloc(trace->tracks.count + 1, sizeof(*drives_job));
    if (!drives_job ||
        (!stacks->nodes.count && !vector_push(&stacks->nodes, (struct stack_node){0})))
        return error_no_memory();
    bool is_history = trace_is_history(trace);
    struct error *error =
        measure == MEASURE_CPU && !is_history ? find_driving_threads(trace, drives_job) : NULL;
    SCOPED(map) struct map recorded = {0};
    error = error ?: sampled_find_recorded(trace, &recorded);
    for (uint32_t id = 0; !error && id < trace->processes.count; id++) {
        struct stack_node top = {.rank = trace->processes.items[id].rank,
                                 .lane = scope ? scope_lane_of(scope, id) : NULL};
        if (scope ? !top.lane : rank != UNKNOWN && top.rank != rank)
            continue;
        uint32_t root = find_or_add(stacks, top.lane ? top.lane->leader : (uint32_t)top.rank, top);
        if (!root)
            return error_no_memory();
        if (is_history) {
            error = sampled_add_watched(trace, id, measure, root, stacks);
            continue;
        }
        const struct lane *steps = scope && scope->by_steps ? top.lane : NULL;
        if (measure == MEASURE_CPU && captured_samples_of(trace, id, CAPTURED_CPU)) {
            error = sampled_add_captured(trace, id, steps, root, stacks);
            continue;
        }
        if (measure == MEASURE_GPU)
            error = add_gpu_work(trace, id, steps, root, stacks);
        bool is_sampled = !steps && trace->parts.items[id].kinds & KIND_BIT(EVENT_SAMPLE);
        VECTOR_EACH (track, &trace->parts.items[id].tracks) {
            if (!error && measure == MEASURE_CPU)
                error = add_thread(trace, *track, drives_job[*track], steps, root, stacks);
            if (!error && measure == MEASURE_CPU && is_sampled)
                error = sampled_add_thread(trace, *track, &recorded, root, stacks);
        }
    }
    return error;
}

struct error *stacks_add(const struct trace *trace, int32_t rank, enum measure measure,
                         struct stacks *stacks)
{
    return add_processes(trace, rank, NULL, measure, stacks);
}

struct error *stacks_add_scope(const struct scope *scope, enum measure measure,
                               struct stacks *stacks)
{
    return add_processes(scope->trace, UNKNOWN, scope, measure, stacks);
}

void scoped_stacks(struct stacks *stacks)
{
    vector_free(&stacks->nodes);
    map_free(&stacks->node_by_path);
}

void print_folded_frame(struct buffer *out, const struct symbol *symbol)
{
    size_t start = out->size;
    print_visible(out, stack_frame_name(symbol));
    if (*symbol->file) {
        buffer_text(out, " (");
        print_visible(out, symbol->file);
        if (symbol->line) // a native frame has none
            buffer_printf(out, ":%u", symbol->line);
        buffer_text(out, ")");
    }
    for (size_t i = start; i < out->size; i++)
        out->data[i] = out->data[i] == ';' ? ':' : out->data[i];
}
