#include "analysis/calls.h"

#include <string.h>

#include "analysis/places.h"

#define BACKWARD_PREFIX "autograd::engine::evaluate_function"

struct open_span {
    int64_t start, end;
    int64_t covered; // its children so far reach up to here
    uint32_t call;
    struct origin origin; // of an operator
    bool in_backward;
};

struct span_stack {
    VECTOR(struct open_span) spans;
};

struct thread {
    struct span_stack python, operators;
};

struct walk {
    const struct trace *trace;
    struct calls *calls;
    bool finds_origins;
    struct map call_by_path;
    struct map forward_origins; // by sequence number
    struct map thread_by_track;
    VECTOR(struct thread) threads;
};

/** The innermost span that runs at `start` and lasts until `end`, or NULL. Closes those within. */
static struct open_span *enclosing(struct span_stack *stack, int64_t start, int64_t end)
{
    for (; stack->spans.count; stack->spans.count--) {
        struct open_span *span = vector_last(&stack->spans);
        if (span->end > start && span->end >= end)
            return span;
    }
    return NULL;
}

static bool add_call(struct walk *walk, uint32_t parent, const struct event *event)
{
    const struct symbol *symbols = walk->trace->symbols.items;
    struct call call = {.parent = parent,
                        .track = event->track,
                        .symbol = event->symbol,
                        .site = event->site,
                        .users_site = walk->calls->tree.items[parent].users_site,
                        .kind = event->kind};
    if (walk->finds_origins) {
        if (is_users_code(&symbols[event->site]))
            call.users_site = event->site;
        call.evaluates_backward =
            strncmp(symbols[event->symbol].name, BACKWARD_PREFIX, strlen(BACKWARD_PREFIX)) == 0;
    }
    return vector_push(&walk->calls->tree, call);
}

/** 0 when out of memory. */
static uint32_t find_call(struct walk *walk, uint32_t parent, const struct event *event)
{
    uint64_t key =
        map_pair(parent, event->symbol) * 0x9e3779b97f4a7c15 + map_pair(event->track, event->site);
    for (;; key++) {
        uint64_t *id = map_slot(&walk->call_by_path, key);
        if (!id)
            return 0;
        if (!*id) {
            *id = walk->calls->tree.count;
            return add_call(walk, parent, event) ? *id : 0;
        }
        const struct call *call = &walk->calls->tree.items[*id];
        if (call->parent == parent && call->symbol == event->symbol && call->site == event->site &&
            call->track == event->track && call->kind == event->kind)
            return *id;
    }
}

/** Counts the span and makes it the innermost. False when out of memory. */
static bool enter(struct walk *walk, struct span_stack *stack, const struct event *event)
{
    int64_t end = event_end(event);
    struct open_span *parent = enclosing(stack, event->start, end);
    uint32_t id = find_call(walk, parent ? parent->call : 0, event);
    if (!id)
        return false;
    struct call *tree = walk->calls->tree.items;
    tree[id].count++;
    tree[id].total = time_add(tree[id].total, event->duration);
    tree[id].self = time_add(tree[id].self, event->duration);
    if (event->flags & EVENT_OPEN_START) {
        tree[id].was_innermost = true;
        tree[tree[id].parent].was_innermost = false;
    }
    if (parent && end > parent->covered) {
        int64_t newly_covered = end - MAX(event->start, parent->covered);
        tree[parent->call].self = time_add(tree[parent->call].self, -newly_covered);
        parent->covered = end;
    }
    return vector_push(
        &stack->spans,
        (struct open_span){.start = event->start, .end = end, .covered = event->start, .call = id});
}

/** The origin of what begins at `time` under `op`, which may be NULL. */
static struct origin origin_at(const struct walk *walk, struct thread *thread,
                               const struct open_span *op, int64_t time, bool *in_backward)
{
    const struct open_span *python = enclosing(&thread->python, time, time);
    // Python that runs within an operator, as in a hook or a recomputation, speaks for itself.
    bool op_is_innermost = op && (!python || python->start <= op->start);
    *in_backward = op_is_innermost && op->in_backward;
    if (op_is_innermost)
        return op->origin;
    if (!python)
        return (struct origin){0};
    const struct call *call = &walk->calls->tree.items[python->call];
    bool has_own_code = call->kind == EVENT_PYTHON || !call->site;
    return (struct origin){python->call, has_own_code ? call->symbol : call->site};
}

static bool find_operator_origin(struct walk *walk, struct thread *thread,
                                 const struct event *event)
{
    struct open_span *span = vector_last(&thread->operators.spans);
    const struct open_span *parent = thread->operators.spans.count > 1 ? span - 1 : NULL;
    span->origin = origin_at(walk, thread, parent, event->start, &span->in_backward);
    if (event->site && !span->in_backward)
        span->origin.site = event->site;
    if (event->kind != EVENT_OPERATOR || !event->value)
        return true;

    if (event->flags & EVENT_BACKWARD || walk->calls->tree.items[span->call].evaluates_backward) {
        const uint64_t *forward = map_find(&walk->forward_origins, event->value);
        if (forward)
            span->origin = (struct origin){*forward >> 32, (uint32_t)*forward};
        span->in_backward = true;
    }
    // Several operators may see one number; the last of them is the one that uses it up.
    return span->in_backward || map_put(&walk->forward_origins, event->value,
                                        map_pair(span->origin.python, span->origin.site));
}

static bool add_launch(struct walk *walk, struct thread *thread, const struct event *event)
{
    struct calls *calls = walk->calls;
    // A runtime call and the driver call within it share their link.
    if (!event->link || map_find(&calls->launch_by_link, event->link))
        return true;
    const struct open_span *op = enclosing(&thread->operators, event->start, event->start);
    bool in_backward;
    struct launch launch = {event->start, event->track, op ? op->call : 0,
                            origin_at(walk, thread, op, event->start, &in_backward)};
    return map_put(&calls->launch_by_link, event->link, calls->launches.count) &&
           vector_push(&calls->launches, launch);
}

static bool visit(struct walk *walk, const struct event *event)
{
    uint64_t *number = map_slot(&walk->thread_by_track, event->track);
    if (!number || (!*number && !vector_push(&walk->threads, (struct thread){0})))
        return false;
    if (!*number)
        *number = walk->threads.count;
    struct thread *thread = &walk->threads.items[*number - 1];

    if (event_is(event, PYTHON_KINDS))
        return enter(walk, &thread->python, event);
    if (event_is(event, API_KINDS))
        return add_launch(walk, thread, event);
    return enter(walk, &thread->operators, event) &&
           (!walk->finds_origins || find_operator_origin(walk, thread, event));
}

/** Visits the tree depth first, counting how often each symbol is on the path. */
static bool mark_recursion(struct call *tree, size_t count)
{
    SCOPED(map) struct map on_path = {0};
    SCOPED(memory) struct {
        uint32_t child, sibling;
    } *links = calloc(count, sizeof(*links));
    if (!links)
        return false;
    for (uint32_t id = 1; id < count; id++) {
        links[id].sibling = links[tree[id].parent].child;
        links[tree[id].parent].child = id;
    }
    for (uint32_t id = 0; id || links[0].child;) {
        uint32_t child = links[id].child;
        uint64_t *times = map_slot(&on_path, tree[child ? child : id].symbol);
        if (!times)
            return false;
        if (child) {
            links[id].child = links[child].sibling;
            tree[child].is_recursive = (*times)++ > 0;
        } else {
            --*times;
        }
        id = child ? child : tree[id].parent;
    }
    return true;
}

static void scoped_walk(struct walk *walk)
{
    VECTOR_EACH (thread, &walk->threads) {
        vector_free(&thread->python.spans);
        vector_free(&thread->operators.spans);
    }
    vector_free(&walk->threads);
    map_free(&walk->call_by_path);
    map_free(&walk->forward_origins);
    map_free(&walk->thread_by_track);
}

struct error *calls_read(const struct trace *trace, uint32_t process, uint64_t kinds,
                         struct calls *calls)
{
    SCOPED(walk) struct walk walk = {.trace = trace, .calls = calls};
    walk.finds_origins = kinds & trace->parts.items[process].kinds & API_KINDS;
    if (!vector_push(&calls->tree, (struct call){0}))
        return error_no_memory();
    // All threads at once, since a backward operator follows its forward on another thread.
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, kinds));
    for (const struct event *event; (event = cursor_next(events));)
        if (!visit(&walk, event))
            return error_no_memory();
    return mark_recursion(calls->tree.items, calls->tree.count) ? cursor_failure(events)
                                                                : error_no_memory();
}

const struct launch *calls_launch_of(const struct calls *calls, const struct event *work)
{
    const uint64_t *index = map_find(&calls->launch_by_link, work->link);
    return index ? &calls->launches.items[*index] : NULL;
}

uint32_t calls_line_of(const struct calls *calls, const struct trace *trace, struct origin origin)
{
    uint32_t callers_line = calls->tree.items[origin.python].users_site;
    if (!callers_line || is_users_code(&trace->symbols.items[origin.site]))
        return origin.site;
    return callers_line;
}

void scoped_calls(struct calls *calls)
{
    vector_free(&calls->tree);
    vector_free(&calls->launches);
    map_free(&calls->launch_by_link);
}
