#include "analysis/diff/costs.h"

#include "analysis/calls/waits.h"
#include "analysis/gpu/busy_time.h"
#include "analysis/places.h"
#include "base/keyed.h"
#include "base/words.h"

#define HOST_KINDS (PYTHON_KINDS | OPERATOR_KINDS | API_KINDS)

struct running {
    int64_t end;
    uint32_t cost;
    uint32_t place; // for the spans within it
};

struct thread {
    VECTOR(struct running) stack;
    int64_t now; // its time is shared out up to here
    uint64_t python_calls;
};

struct reading {
    const struct trace *trace;
    const struct lane *lane;
    struct costs *costs;
    struct identifier identifier;
    bool whole_window;
    struct thread *threads;   // by track
    struct map cost_by_key;   // index + 1
    struct map is_users;      // by symbol: 1 + whether it is
    struct map reach;         // by identity and track, so that recursion counts once
    struct map place_by_link; // of the launches within the lane
    uint64_t first_link, last_link;
    bool failed;
};

static void scoped_reading(struct reading *reading)
{
    for (size_t i = 0; reading->threads && i < reading->trace->tracks.count; i++)
        vector_free(&reading->threads[i].stack);
    free(reading->threads);
    map_free(&reading->cost_by_key);
    map_free(&reading->is_users);
    map_free(&reading->reach);
    map_free(&reading->place_by_link);
}

/** NULL when out of memory. */
static struct cost *find_cost(struct reading *reading, struct cost wanted)
{
    uint64_t key = map_pair(wanted.symbol, wanted.place) * 0x9e3779b97f4a7c15 +
                   map_pair(wanted.track, wanted.owner);
    for (;; key++) {
        struct cost *cost = keyed_item(&reading->costs->list, &reading->cost_by_key, key, wanted);
        if (!cost)
            return NULL;
        if (cost->symbol == wanted.symbol && cost->place == wanted.place &&
            cost->track == wanted.track && cost->owner == wanted.owner && cost->kind == wanted.kind)
            return cost;
    }
}

/** Gives each moment up to `time` to the span that began last of those then running. */
static void advance(struct reading *reading, struct thread *thread, int64_t time)
{
    for (; thread->stack.count; thread->stack.count--) {
        const struct running *top = vector_last(&thread->stack);
        int64_t until = MAX(thread->now, MIN(top->end, time));
        struct cost *cost = &reading->costs->list.items[top->cost];
        cost->self = time_add(cost->self, lane_overlap(reading->lane, thread->now, until));
        thread->now = until;
        if (top->end > time)
            break;
    }
    thread->now = time;
}

static bool is_users(struct reading *reading, uint32_t symbol)
{
    uint64_t *known = map_slot(&reading->is_users, symbol);
    reading->failed |= !known;
    if (known && !*known)
        *known = 1 + is_users_code(&reading->trace->symbols.items[symbol]);
    return known && *known == 2;
}

static uint32_t inner_place(struct reading *reading, uint32_t outer, uint32_t inner)
{
    if (!inner || !*reading->trace->symbols.items[inner].file)
        return outer;
    return is_users(reading, inner) || !is_users(reading, outer) ? inner : outer;
}

/** Where the part of the span begins that its identity has not been given already. */
static int64_t uncounted_start(struct reading *reading, struct cost *cost,
                               const struct event *event)
{
    if (!cost->identity)
        cost->identity =
            reading->identifier.identify(reading->identifier.context, event->symbol, event->kind);
    uint64_t *reach = map_slot(&reading->reach, cost->identity + event->track);
    reading->failed |= !reach;
    if (!reach)
        return event->start;
    int64_t start = MAX(event->start, (int64_t)*reach - TIME_LIMIT);
    *reach = MAX(start, event_end(event)) + TIME_LIMIT;
    return start;
}

static void note_launch(struct reading *reading, const struct event *call, uint32_t place)
{
    reading->first_link = MIN(reading->first_link, call->link);
    reading->last_link = MAX(reading->last_link, call->link);
    reading->failed |= !map_put(&reading->place_by_link, call->link, place);
}

static bool add_span(struct reading *reading, const struct event *event)
{
    struct thread *thread = &reading->threads[event->track];
    advance(reading, thread, event->start);
    const struct running *outer = thread->stack.count ? vector_last(&thread->stack) : NULL;
    struct cost wanted = {.track = event->track,
                          .symbol = event->symbol,
                          .place = inner_place(reading, outer ? outer->place : 0, event->site),
                          .depth = thread->stack.count,
                          .kind = event->kind};
    if (event->kind == EVENT_PYTHON && is_users(reading, event->symbol))
        wanted.place = event->symbol;
    if (event->kind == EVENT_C_CALL && outer) {
        uint32_t callers_owner = reading->costs->list.items[outer->cost].owner;
        wanted.owner = callers_owner ? callers_owner : outer->cost + 1;
    }
    struct cost *cost = find_cost(reading, wanted);
    if (!cost)
        return false;
    bool begins_within = lane_contains(reading->lane, event->start);
    cost->count += begins_within;
    cost->was_called |= begins_within && !(event->flags & EVENT_OPEN_START);
    cost->depth = MIN(cost->depth, wanted.depth);
    int64_t start = uncounted_start(reading, cost, event);
    cost->total = time_add(cost->total, lane_overlap(reading->lane, start, event_end(event)));
    thread->python_calls += event_is(event, PYTHON_KINDS);
    if (begins_within && event->link && event_is(event, API_KINDS))
        note_launch(reading, event, wanted.place);
    struct running running = {event_end(event), cost - reading->costs->list.items, wanted.place};
    if (event->kind == EVENT_PYTHON)
        running.place = inner_place(reading, wanted.place, event->symbol);
    return vector_push(&thread->stack, running) && !reading->failed;
}

static struct error *read_host(struct reading *reading, uint32_t process)
{
    struct selection selection = select_process(reading->trace, process, HOST_KINDS);
    selection.start = reading->lane->stretches.items[0].start;
    selection.end = vector_last(&reading->lane->stretches)->end;
    SCOPED(cursor) struct cursor *events = cursor_open(reading->trace, selection);
    for (const struct event *event; (event = cursor_next(events));)
        if (!add_span(reading, event))
            return error_no_memory();
    VECTOR_EACH (track, &reading->trace->parts.items[process].tracks)
        advance(reading, &reading->threads[*track], TIME_LIMIT);
    return cursor_failure(events);
}

/** Links count up, so one between those of the lane's launches was given out in the lane too. */
static bool takes_unlaunched(const struct reading *reading, uint32_t process,
                             const struct event *work)
{
    if (!work->link || !(reading->trace->parts.items[process].kinds & API_KINDS))
        return lane_contains(reading->lane, work->start);
    const struct lane *lane = reading->lane;
    bool is_past_lane = work->start >= vector_last(&lane->stretches)->end;
    return reading->whole_window ||
           (work->link > reading->first_link && work->link < reading->last_link &&
            (is_past_lane || lane_contains(lane, work->start)));
}

static struct error *read_gpu(struct reading *reading, uint32_t process)
{
    SCOPED(map) struct map classes = {0};
    SCOPED(cursor)
    struct cursor *events =
        cursor_open(reading->trace, select_process(reading->trace, process, GPU_WORK_KINDS));
    for (const struct event *work; (work = cursor_next(events));) {
        const uint64_t *place = map_find(&reading->place_by_link, work->link);
        if (!place && !takes_unlaunched(reading, process, work))
            continue;
        bool communicates = work_class_of(reading->trace, work, &classes) == WORK_COMMUNICATION;
        struct cost *cost =
            find_cost(reading, (struct cost){.track = work->track,
                                             .symbol = work->symbol,
                                             .place = place ? *place : 0,
                                             .kind = work->kind,
                                             .spending = communicates ? SPENT_WAITING_FOR_OTHERS
                                                                      : SPENT_ON_GPU});
        if (!cost)
            return error_no_memory();
        cost->count++;
        cost->self = cost->total = time_add(cost->total, work->duration);
    }
    return cursor_failure(events);
}

/** A wait from before the recording has no built-in in the trace; its wrapper gets the time.
 */
static bool only_waits(const struct symbol *function)
{
    return is_blocking_builtin(function->name) && !is_users_code(function);
}

static enum spending python_spending(const struct trace *trace, const struct cost *cost,
                                     bool drives_job)
{
    const char *name = trace->symbols.items[cost->symbol].name;
    // A loop that yields is waiting, though on the CPU, as vLLM's engine does for its workers.
    bool blocks =
        cost->kind == EVENT_C_CALL && (is_blocking_builtin(name) || strstr(name, "sched_yield"));
    // A call that began before the lane and outlasts its callees is blocked in something unseen.
    if (!drives_job)
        return blocks || !cost->was_called || only_waits(&trace->symbols.items[cost->symbol])
                   ? SPENT_IDLE
                   : SPENT_ON_HOST;
    if (cost->kind == EVENT_C_CALL && strstr(name, "run_backward"))
        return SPENT_WAITING_FOR_OTHERS;
    return blocks && !strstr(name, "sleep") ? SPENT_WAITING_FOR_OTHERS : SPENT_ON_HOST;
}

static enum spending host_spending(const struct trace *trace, const struct cost *cost,
                                   bool drives_job)
{
    const char *name = trace->symbols.items[cost->symbol].name;
    if (KIND_BIT(cost->kind) & PYTHON_KINDS)
        return python_spending(trace, cost, drives_job);
    if (KIND_BIT(cost->kind) & API_KINDS)
        return strstr(name, "Synchronize") || strstr(name, "Memcpy") ? SPENT_WAITING_FOR_GPU
                                                                     : SPENT_CALLING_GPU;
    return operator_communicates(name) ? SPENT_WAITING_FOR_OTHERS : SPENT_ON_HOST;
}

/** The thread that makes most Python calls drives a leader; nothing drives a helper. */
static void judge_host_costs(struct reading *reading, uint32_t process)
{
    const struct thread *driver = NULL;
    VECTOR_EACH (track, &reading->trace->parts.items[process].tracks)
        if (!driver || reading->threads[*track].python_calls > driver->python_calls)
            driver = &reading->threads[*track];
    VECTOR_EACH (cost, &reading->costs->list) {
        bool drives_job =
            process == reading->lane->leader && driver == &reading->threads[cost->track];
        cost->spending = host_spending(reading->trace, cost, drives_job);
        if (cost->spending == SPENT_ON_HOST && process != reading->lane->leader &&
            !reading->whole_window)
            cost->spending = SPENT_HELPING;
    }
}

struct error *costs_read(const struct scope *scope, const struct lane *lane, uint32_t process,
                         struct identifier identifier, struct costs *costs)
{
    SCOPED(reading)
    struct reading reading = {.trace = scope->trace,
                              .lane = lane,
                              .costs = costs,
                              .identifier = identifier,
                              .whole_window = !scope->by_steps,
                              .first_link = UINT64_MAX};
    reading.threads = calloc(scope->trace->tracks.count + 1, sizeof(*reading.threads));
    if (!reading.threads)
        return error_no_memory();
    struct error *error = read_host(&reading, process);
    if (error)
        return error;
    judge_host_costs(&reading, process);
    return read_gpu(&reading, process);
}
