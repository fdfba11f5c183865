#include "analysis/calls/calls.h"

#include "analysis/places.h"
#include "base/keyed.h"
#include "base/words.h"

#define BLOCK_ORIGINS 16
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

struct open_span {
    int64_t start, end;
    int64_t covered; // its children so far reach up to here
    uint32_t call;
    struct origin origin; // of an operator
    bool in_backward;
};

struct span_stack {
    VECTOR(struct open_span) spans;
    uint32_t last_call;
};

struct thread {
    uint32_t track;
    struct span_stack python, operators;
    struct layer_clock layers;
};

/** Sequence numbers run on, so neighbours share a block and a lookup. */
struct origin_block {
    struct origin origins[BLOCK_ORIGINS];
};

struct call_walk {
    const struct trace *trace;
    struct calls *calls;
    const struct call_observer *observer;
    bool uses_gpu, has_python;
    struct map traits; // by symbol and kind
    uint32_t *buckets; // chains of calls, by the hash of their paths; far smaller than a map
    size_t bucket_count;
    struct map block_numbers; // by sequence number / BLOCK_ORIGINS
    VECTOR(struct origin_block) forward_origins;
    struct map thread_by_track;
    VECTOR(struct thread) threads;
    struct thread *last_thread;
    struct map grafts; // by a hash of launch and stack: the Python call and the operator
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

/** What a name tells, worked out once for each. */
union traits {
    struct {
        bool is_known, is_users_code, evaluates_backward;
        uint8_t role, layer;
    };
    uint64_t bits;
};

static union traits traits_of(struct call_walk *walk, uint32_t id, enum event_kind kind)
{
    uint64_t *slot = map_slot(&walk->traits, map_pair(id, kind));
    if (slot && *slot)
        return (union traits){.bits = *slot};
    const struct symbol *symbol = &walk->trace->symbols.items[id];
    union traits traits = {.bits = 0};
    traits.is_known = true;
    traits.is_users_code = is_users_code(symbol);
    traits.evaluates_backward = operator_evaluates_backward(symbol->name);
    traits.role = role_of(symbol, kind);
    traits.layer = layer_of(symbol, kind, walk->uses_gpu);
    if (slot)
        *slot = traits.bits;
    return traits;
}

static bool add_call(struct call_walk *walk, uint32_t parent, const struct event *event)
{
    const struct call *caller = &walk->calls->tree.items[parent];
    union traits traits = traits_of(walk, event->symbol, event->kind);
    bool has_file = *walk->trace->symbols.items[event->symbol].file;
    struct call call = {.parent = parent,
                        .track = event->track,
                        .symbol = event->symbol,
                        .site = event->site,
                        .users_site = caller->users_site,
                        .place = has_file ? event->symbol : caller->place,
                        .holder = caller->holder,
                        .kind = event->kind,
                        .role = traits.role,
                        .layer = traits.layer,
                        .evaluates_backward = traits.evaluates_backward};
    if (event->kind == EVENT_MODULE || event->kind == EVENT_RANGE)
        call.holder = walk->calls->tree.count;
    bool site_is_users = traits_of(walk, event->site, EVENT_PYTHON).is_users_code;
    if ((site_is_users && !map_slot(&walk->calls->users_symbols, event->site)) ||
        (traits.is_users_code && !map_slot(&walk->calls->users_symbols, event->symbol)))
        return false;
    // Imported calls have no site: the nearest that is known is the function's first line.
    if (event->site ? site_is_users : traits.is_users_code)
        call.users_site = event->site ? event->site : event->symbol;
    return vector_push(&walk->calls->tree, call);
}

static bool is_call_of(const struct call *call, uint32_t parent, const struct event *event)
{
    return call->parent == parent && call->symbol == event->symbol && call->site == event->site &&
           call->track == event->track && call->kind == event->kind;
}

static uint32_t *bucket_of(const struct call_walk *walk, uint32_t parent, uint32_t symbol,
                           uint32_t track, uint32_t site)
{
    uint64_t hash = map_pair(symbol, parent) * HASH_FACTOR + map_pair(track, site);
    hash = (hash ^ hash >> 32) * HASH_FACTOR;
    return &walk->buckets[hash >> 32 & (walk->bucket_count - 1)];
}

static void chain_call(struct call_walk *walk, uint32_t id)
{
    struct call *call = &walk->calls->tree.items[id];
    uint32_t *bucket = bucket_of(walk, call->parent, call->symbol, call->track, call->site);
    call->next_in_bucket = *bucket;
    *bucket = id;
}

static bool grow_buckets(struct call_walk *walk)
{
    free(walk->buckets);
    walk->bucket_count = MAX(4 * walk->bucket_count, 256);
    if (!(walk->buckets = calloc(walk->bucket_count, sizeof(*walk->buckets))))
        return false;
    for (uint32_t id = 1; id < walk->calls->tree.count; id++)
        chain_call(walk, id);
    return true;
}

/** 0 when out of memory. */
static uint32_t find_call(struct call_walk *walk, uint32_t parent, const struct event *event)
{
    uint32_t new_id = walk->calls->tree.count;
    if (new_id > walk->bucket_count && !grow_buckets(walk))
        return 0;
    const struct call *tree = walk->calls->tree.items;
    for (uint32_t id = *bucket_of(walk, parent, event->symbol, event->track, event->site); id;
         id = tree[id].next_in_bucket)
        if (is_call_of(&tree[id], parent, event))
            return id;
    if (!add_call(walk, parent, event))
        return 0;
    chain_call(walk, new_id);
    return new_id;
}

static bool graft_frames(struct call_walk *walk, uint32_t stack, struct launch *launch)
{
    SCOPED(vector) VECTOR(uint32_t) symbols = {0};
    for (; stack; stack = walk->trace->frames.items[stack].caller)
        if (!vector_push(&symbols, walk->trace->frames.items[stack].symbol))
            return false;
    while (symbols.count) {
        struct event frame = {.track = launch->track, .symbol = symbols.items[--symbols.count]};
        bool is_python = *walk->trace->symbols.items[frame.symbol].file;
        frame.kind = is_python ? EVENT_PYTHON : EVENT_OPERATOR;
        uint32_t *innermost = is_python ? &launch->origin.python : &launch->op;
        if (!(*innermost = find_call(walk, *innermost, &frame)))
            return false;
    }
    return true;
}

bool call_walk_graft(struct call_walk *walk, uint32_t stack, struct launch *launch)
{
    uint32_t replayer = launch->origin.python;
    uint64_t key = map_pair(replayer, launch->op) * HASH_FACTOR + map_pair(launch->track, stack);
    uint64_t *known = map_slot(&walk->grafts, key);
    if (!known || (!*known && !graft_frames(walk, stack, launch)))
        return false;
    *known = *known ?: map_pair(launch->origin.python, launch->op);
    launch->origin.python = *known >> 32;
    launch->op = (uint32_t)*known;
    if (launch->origin.python != replayer)
        launch->origin.site = walk->calls->tree.items[launch->origin.python].symbol;
    return true;
}

/** Counts the span and makes it the innermost. False when out of memory. */
static bool enter(struct call_walk *walk, struct span_stack *stack, const struct event *event)
{
    int64_t end = event_end(event);
    struct open_span *parent = enclosing(stack, event->start, end);
    uint32_t caller = parent ? parent->call : 0;
    // Jobs repeat themselves: what followed the last call before mostly does again.
    uint32_t id = walk->calls->tree.items[stack->last_call].successor;
    if (!id || !is_call_of(&walk->calls->tree.items[id], caller, event))
        id = find_call(walk, caller, event);
    if (!id)
        return false;
    struct call *tree = walk->calls->tree.items;
    tree[stack->last_call].successor = id;
    stack->last_call = id;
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
static struct origin origin_at(const struct call_walk *walk, struct thread *thread,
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
    return (struct origin){python->call, has_own_code ? call->place : call->site};
}

/** Zeroed if no forward operator had that sequence number. NULL when out of memory. */
static struct origin *forward_origin(struct call_walk *walk, uint64_t sequence)
{
    struct origin_block *block = keyed_item(&walk->forward_origins, &walk->block_numbers,
                                            sequence / BLOCK_ORIGINS, (struct origin_block){0});
    return block ? &block->origins[sequence % BLOCK_ORIGINS] : NULL;
}

static bool find_operator_origin(struct call_walk *walk, struct thread *thread,
                                 const struct event *event)
{
    struct open_span *span = vector_last(&thread->operators.spans);
    const struct open_span *parent = thread->operators.spans.count > 1 ? span - 1 : NULL;
    span->origin = origin_at(walk, thread, parent, event->start, &span->in_backward);
    if (event->site && !span->in_backward)
        span->origin.site = event->site;
    if (event->args && event->kind == EVENT_OPERATOR && !walk->calls->has_shapes)
        walk->calls->has_shapes = trace_arg(walk->trace, event->args, INPUT_DIMS, ARG_JSON);
    if (event->kind != EVENT_OPERATOR || !event->value)
        return true;

    struct origin *forward = forward_origin(walk, event->value);
    if (!forward)
        return false;
    if (event->flags & EVENT_BACKWARD || walk->calls->tree.items[span->call].evaluates_backward) {
        if (forward->python || forward->site)
            span->origin = *forward;
        span->in_backward = true;
    }
    // Several operators may see one number; the last of them is the one that uses it up.
    if (!span->in_backward)
        *forward = span->origin;
    return true;
}

/** Where a span was called. An operator has been entered already, and is its own place. */
static struct launch place_of(const struct call_walk *walk, struct thread *thread,
                              const struct event *event)
{
    const struct open_span *op = enclosing(&thread->operators, event->start, event->start);
    bool in_backward;
    return (struct launch){event->start, event_end(event), event->track, op ? op->call : 0,
                           origin_at(walk, thread, op, event->start, &in_backward)};
}

static bool observe(struct call_walk *walk, struct thread *thread, const struct event *event,
                    enum role role, enum layer layer)
{
    // Python's calls say more than the ranges among them.
    if (!(layer == LAYER_RANGES && walk->has_python) &&
        !layer_clock_enter(&thread->layers, event, layer))
        return false;
    const struct call_observer *observer = walk->observer;
    bool is_api_call = event_is(event, API_KINDS);
    if (!role && !is_api_call)
        return true;
    struct launch place = place_of(walk, thread, event);
    return (!is_api_call || observer->api_call(observer->context, event, &place)) &&
           (!role || !observer->episode ||
            observer->episode(observer->context, event, role, &place));
}

/** NULL when out of memory. */
static struct thread *find_thread(struct call_walk *walk, uint32_t track)
{
    if (!walk->last_thread || walk->last_thread->track != track)
        walk->last_thread = keyed_item(&walk->threads, &walk->thread_by_track, track,
                                       (struct thread){.track = track});
    return walk->last_thread;
}

static bool visit(struct call_walk *walk, const struct event *event)
{
    if (event->kind == EVENT_ALLOCATION) {
        struct thread *thread = find_thread(walk, event->track);
        struct launch place = thread ? place_of(walk, thread, event) : (struct launch){0};
        return thread && walk->observer->allocation(walk->observer->context, event, &place);
    }
    // An imported file repeats the host's ranges on the GPU's streams.
    if (walk->trace->tracks.items[event->track].type != TRACK_THREAD)
        return true;

    struct thread *thread = find_thread(walk, event->track);
    if (!thread)
        return false;
    if (event_is(event, API_KINDS)) {
        union traits traits = traits_of(walk, event->symbol, event->kind);
        return observe(walk, thread, event, traits.role, traits.layer);
    }
    bool is_python = event_is(event, PYTHON_KINDS);
    struct span_stack *stack = is_python ? &thread->python : &thread->operators;
    if (!enter(walk, stack, event) || (!is_python && !find_operator_origin(walk, thread, event)))
        return false;
    const struct call *call = &walk->calls->tree.items[vector_last(&stack->spans)->call];
    return observe(walk, thread, event, call->role, call->layer);
}

static bool finish_layers(struct call_walk *walk)
{
    VECTOR_EACH (thread, &walk->threads) {
        layer_clock_advance(&thread->layers, INT64_MAX);
        struct thread_layers layers = {.track = thread->track};
        memcpy(layers.time, thread->layers.time, sizeof(layers.time));
        if (!vector_push(&walk->calls->threads, layers))
            return false;
    }
    return true;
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

static void scoped_walk(struct call_walk *walk)
{
    VECTOR_EACH (thread, &walk->threads) {
        vector_free(&thread->python.spans);
        vector_free(&thread->operators.spans);
        vector_free(&thread->layers.open);
    }
    vector_free(&walk->threads);
    map_free(&walk->traits);
    free(walk->buckets);
    map_free(&walk->block_numbers);
    vector_free(&walk->forward_origins);
    map_free(&walk->thread_by_track);
    map_free(&walk->grafts);
}

struct error *calls_walk(const struct trace *trace, uint32_t process, uint64_t kinds,
                         const struct call_observer *observer, struct calls *calls)
{
    uint64_t present = trace->parts.items[process].kinds;
    SCOPED(walk)
    struct call_walk walk = {.trace = trace,
                             .calls = calls,
                             .observer = observer,
                             .uses_gpu = present & GPU_WORK_KINDS,
                             .has_python = present & KIND_BIT(EVENT_PYTHON)};
    if (!vector_push(&calls->tree, (struct call){0}))
        return error_no_memory();
    if (observer->walk)
        *observer->walk = &walk;
    // All threads at once, since a backward operator follows its forward on another thread.
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, kinds));
    for (const struct event *event; (event = cursor_next(events));)
        if (!visit(&walk, event))
            return error_no_memory();
    bool done = mark_recursion(calls->tree.items, calls->tree.count) && finish_layers(&walk);
    return done ? cursor_failure(events) : error_no_memory();
}

uint32_t calls_line_of(const struct calls *calls, const struct trace *trace, struct origin origin)
{
    uint32_t callers_line = calls->tree.items[origin.python].users_site;
    if (callers_line && !map_find(&calls->users_symbols, origin.site))
        return callers_line;
    return *trace->symbols.items[origin.site].file ? origin.site : 0;
}

void scoped_calls(struct calls *calls)
{
    vector_free(&calls->tree);
    vector_free(&calls->threads);
    map_free(&calls->users_symbols);
}
