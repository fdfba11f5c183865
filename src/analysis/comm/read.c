// One process's calls, each with the span of its work.
#include "analysis/comm/requests.h"
#include "analysis/gpu/busy_time.h"
#include "analysis/gpu/kernel_names.h"
#include "trace/memo.h"

#define NONE UINT32_MAX

/** A call whose work is in kernels. */
struct launcher {
    struct comm_call call;
    int64_t end;
    uint32_t enclosing, previous; // on its thread
    bool is_wrapper, has_kernel;
};

enum launch_place {
    LAUNCH_WITHIN, // a launcher
    LAUNCH_AFTER,  // a launcher, as a batch of calls is launched when it closes
    LAUNCH_GRAPH,
};

struct reader {
    struct comm *comm;
    uint32_t process;
    VECTOR(struct launcher) launchers;
    VECTOR(struct event) kernels;
    struct map latest;   // track -> its latest launcher
    struct map launches; // link -> map_pair(enum launch_place, launcher)
    struct map classes;
    struct buffer name;
};

static void scoped_reader(struct reader *reader)
{
    vector_free(&reader->launchers);
    vector_free(&reader->kernels);
    map_free(&reader->latest);
    map_free(&reader->launches);
    map_free(&reader->classes);
    buffer_free(&reader->name);
}

static void set_span(struct comm_call *call, const struct event *work)
{
    call->start = work->start;
    call->duration = work->flags & (EVENT_OPEN_START | EVENT_OPEN_END) ? UNKNOWN : work->duration;
}

static uint32_t latest_on(const struct reader *reader, uint32_t track)
{
    const uint64_t *latest = map_find(&reader->latest, track);
    return latest ? *latest : NONE;
}

static uint32_t launcher_around(const struct reader *reader, const struct event *event)
{
    uint32_t at = latest_on(reader, event->track);
    while (at < reader->launchers.count && reader->launchers.items[at].end <= event->start)
        at = reader->launchers.items[at].enclosing;
    return at;
}

static bool add_span(struct reader *reader, const struct event *span)
{
    struct comm_call call = {.process = reader->process, .site = span->site};
    enum comm_mention mention = request_of_span(reader->comm->trace, span, &call.request);
    set_span(&call, span);
    if (mention == MENTION_WORK)
        return vector_push(&reader->comm->calls, call);
    uint32_t enclosing = launcher_around(reader, span);
    if (mention == MENTION_NONE || (mention == MENTION_OUTLINE && enclosing != NONE))
        return true;
    if (enclosing < reader->launchers.count) {
        struct launcher *wrapper = &reader->launchers.items[enclosing];
        wrapper->is_wrapper = true;
        call.request.group = call.request.group ?: wrapper->call.request.group;
    }
    call.duration = UNKNOWN;
    struct launcher launcher = {.call = call,
                                .end = event_end(span),
                                .enclosing = enclosing,
                                .previous = latest_on(reader, span->track)};
    return map_put(&reader->latest, span->track, reader->launchers.count) &&
           vector_push(&reader->launchers, launcher);
}

static bool add_launch(struct reader *reader, const struct event *launch, const char *name)
{
    uint32_t around = launcher_around(reader, launch), latest = latest_on(reader, launch->track);
    if (strstr(name, "GraphLaunch"))
        return map_put(&reader->launches, launch->link, map_pair(LAUNCH_GRAPH, NONE));
    if (around != NONE)
        return map_put(&reader->launches, launch->link, map_pair(LAUNCH_WITHIN, around));
    return latest == NONE || !strstr(name, "Launch") ||
           map_put(&reader->launches, launch->link, map_pair(LAUNCH_AFTER, latest));
}

static bool add_event(struct reader *reader, const struct event *event)
{
    const struct trace *trace = reader->comm->trace;
    const char *name = trace->symbols.items[event->symbol].name;
    if (event->kind == EVENT_KERNEL)
        return work_class_of(trace, event, &reader->classes) != WORK_COMMUNICATION ||
               vector_push(&reader->kernels, *event);
    if (event_is(event, API_KINDS))
        return !event->link || add_launch(reader, event, name);
    return (event->kind != EVENT_COLLECTIVE && !span_may_communicate(name)) ||
           add_span(reader, event);
}

static void give_to_launcher(struct launcher *launcher, const struct event *kernel,
                             const struct comm_request *named)
{
    struct comm_call *call = &launcher->call;
    if (!launcher->has_kernel)
        set_span(call, kernel);
    else if (call->duration != UNKNOWN)
        call->duration = MAX(call->duration, event_end(kernel) - call->start);
    launcher->has_kernel = true;
    call->request.backend = call->request.backend ?: named->backend;
    if (call->request.group_size == UNKNOWN)
        call->request.group_size = named->group_size;
}

static bool may_run(enum collective_op kernel, enum collective_op call)
{
    return kernel == call || (kernel >= OP_SEND_RECV && collective_has_peer(call));
}

static bool give_to_batch(struct reader *reader, uint32_t last, const struct event *kernel,
                          const struct comm_request *named)
{
    size_t given = 0;
    for (uint32_t at = last; at < reader->launchers.count;
         at = reader->launchers.items[at].previous) {
        struct launcher *launcher = &reader->launchers.items[at];
        if (launcher->has_kernel || !may_run(named->op, launcher->call.request.op))
            break;
        give_to_launcher(launcher, kernel, named);
        launcher->call.shares_kernel = given++;
    }
    return given;
}

static bool place_kernel(struct reader *reader, const struct event *kernel)
{
    const struct trace *trace = reader->comm->trace;
    const char *name = trace->symbols.items[kernel->symbol].name;
    struct comm_call call = {
        .request = request_of_kernel(trace, kernel, kernel_function_name(name, &reader->name)),
        .process = reader->process,
    };
    const uint64_t *launch = map_find(&reader->launches, kernel->link);
    if (launch && *launch >> 32 == LAUNCH_WITHIN) {
        give_to_launcher(&reader->launchers.items[(uint32_t)*launch], kernel, &call.request);
        return true;
    }
    if (launch && *launch >> 32 == LAUNCH_AFTER &&
        give_to_batch(reader, *launch, kernel, &call.request))
        return true;
    call.in_graph = launch && *launch >> 32 == LAUNCH_GRAPH;
    set_span(&call, kernel);
    return vector_push(&reader->comm->calls, call);
}

static struct error *read_events(struct comm *comm, uint32_t process)
{
    const struct trace *trace = comm->trace;
    uint64_t collectives = trace->parts.items[process].kinds & KIND_BIT(EVENT_COLLECTIVE);
    uint64_t kinds = (collectives ?: OPERATOR_KINDS) | API_KINDS | KIND_BIT(EVENT_KERNEL);
    SCOPED(reader) struct reader reader = {.comm = comm, .process = process};
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, kinds));
    bool done = true;
    for (const struct event *event; done && (event = cursor_next(events));)
        done = add_event(&reader, event);
    // Only now, since a kernel may seem to start before its launch.
    VECTOR_EACH (kernel, &reader.kernels)
        done = done && place_kernel(&reader, kernel);
    VECTOR_EACH (launcher, &reader.launchers)
        if (launcher->has_kernel || !launcher->is_wrapper)
            done = done && vector_push(&comm->calls, launcher->call);
    return done && !reader.name.failed ? cursor_failure(events) : error_no_memory();
}

static void memo_call(struct memo *memo, struct comm_call *call)
{
    struct comm_request *request = &call->request;
    int64_t op = request->op;
    memo_integer(memo, &op, 0, OP_UNKNOWN);
    request->op = op;
    const char **texts[] = {&request->backend, &request->dtype, &request->group, &request->members};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        memo_text(memo, texts[i]);
    int64_t *numbers[] = {&request->group_size,  &request->sequence, &request->bytes,
                          &request->input_bytes, &request->peer,     &request->tag,
                          &call->duration};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        memo_integer(memo, numbers[i], UNKNOWN, TIME_LIMIT);
    memo_symbol(memo, &call->site);
    memo_instant(memo, &call->start);
    memo_flag(memo, &call->in_graph);
    memo_flag(memo, &call->shares_kernel);
}

struct error *comm_read(struct comm *comm, uint32_t process)
{
    SCOPED(memo)
    struct memo memo = {.trace = comm->trace, .process = process, .name = "collectives"};
    size_t first = comm->calls.count;
    if (!memo_recall(&memo)) {
        struct error *error = read_events(comm, process);
        if (error || !memo_begin(&memo))
            return error;
    }
    size_t count = memo_count(&memo, comm->calls.count - first);
    for (size_t i = 0; i < count && !memo.in.failed; i++) {
        if (!memo.is_writing && !vector_push(&comm->calls, (struct comm_call){.process = process}))
            return error_no_memory();
        memo_call(&memo, &comm->calls.items[first + i]);
    }
    return memo_end(&memo);
}
