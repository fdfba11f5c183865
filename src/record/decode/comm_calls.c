#include "record/decode/comm_calls.h"

#include <string.h>

#include "abi/torch_types.h"
#include "trace/collective.h"

#define MAX_PENDING 16384
#define MAX_GROUPS 16384
#define MAX_SEARCH_DEPTH 4096
#define MAX_THREADS 64 // that begin a call while one is running

static void note_loss(struct comm_calls *calls)
{
    trace_writer_lost(feed_writer(calls->feed), 1, "gputap ran out of memory for collectives");
}

static void open_record(struct comm_calls *calls, uint64_t address, const struct pending_call *call,
                        bool is_work)
{
    if (calls->open.count == 2 * MAX_PENDING) // their ends were dropped
        map_free(&calls->open);
    uint64_t number = calls->written + (call - calls->pending.items);
    if (!map_put(&calls->open, address, 2 * number + is_work))
        note_loss(calls);
}

/** The call that the thread is in, or NULL. */
static struct pending_call *running_on(struct comm_calls *calls, uint32_t track)
{
    size_t count = calls->pending.count;
    for (size_t i = count; i-- > count - MIN(count, MAX_THREADS);)
        if (calls->pending.items[i].track == track)
            return calls->pending.items[i].has_returned ? NULL : &calls->pending.items[i];
    return NULL;
}

void comm_calls_begin(struct comm_calls *calls, const struct wire_comm_call *asked, int64_t time,
                      uint32_t track)
{
    struct pending_call *outer = running_on(calls, track);
    if (outer && asked->span.head.detail & WIRE_COMM_DIRECT) // the operator knows more
        return;
    // A tensor subclass or a dispatch mode makes the same call again, within the first.
    if (outer && outer->asked.group)
        outer->is_wrapper = true;
    struct pending_call call = {
        .asked = *asked, .end_serial = UINT64_MAX, .track = track, .start = time, .end = time};
    const uint64_t *group = map_find(&calls->group_indexes, asked->group);
    if (group && asked->span.head.detail & WIRE_COMM_DESCRIBED)
        call.group = calls->groups.items[*group];
    if (vector_push(&calls->pending, call))
        open_record(calls, asked->span.address, vector_last(&calls->pending), false);
    else
        note_loss(calls);
}

/** The call within which the record was made, or NULL. */
static struct pending_call *maker_of(struct comm_calls *calls, const struct wire_comm_span *record)
{
    size_t count = calls->pending.count;
    for (size_t i = count; i-- > count - MIN(count, MAX_SEARCH_DEPTH);) {
        struct pending_call *call = &calls->pending.items[i];
        if (call->asked.span.thread == record->thread && call->asked.span.serial < record->serial &&
            call->end_serial > record->serial)
            return call;
    }
    return NULL;
}

void comm_calls_work(struct comm_calls *calls, const struct wire_comm_span *work, int64_t time,
                     uint32_t track)
{
    struct pending_call *call = maker_of(calls, work);
    if (!call)
        return;
    // A send or receive stays on its thread, and is under way before its record is made.
    if (!call->works++ && track != call->track) {
        call->start = call->end = time;
        call->track = track;
    }
    call->open_works++;
    open_record(calls, work->address, call, true);
}

void comm_calls_number(struct comm_calls *calls, const struct wire_comm_number *number)
{
    struct pending_call *call = maker_of(calls, &number->span);
    if (call)
        call->asked.sequence = number->sequence;
}

void comm_calls_end(struct comm_calls *calls, const struct wire_comm_span *end, int64_t time)
{
    const uint64_t *open = map_find(&calls->open, end->address);
    if (!open)
        return;
    uint64_t index = *open / 2 - calls->written;
    bool is_work = *open % 2;
    map_remove(&calls->open, end->address);
    if (index >= calls->pending.count)
        return;
    struct pending_call *call = &calls->pending.items[index];
    if (is_work) {
        call->open_works--;
    } else {
        call->has_returned = true;
        call->end_serial = end->serial;
    }
    if (is_work || !call->works)
        call->end = MAX(call->end, time);
}

void comm_calls_group(struct comm_calls *calls, const struct wire_comm_group *group)
{
    const uint64_t *known = map_find(&calls->group_indexes, group->address);
    if (known)
        calls->groups.items[*known] = *group;
    else if (calls->groups.count == MAX_GROUPS || !vector_push(&calls->groups, *group) ||
             !map_put(&calls->group_indexes, group->address, calls->groups.count - 1))
        note_loss(calls);
    VECTOR_EACH (call, &calls->pending)
        if (call->asked.group == group->address && !call->group.address)
            call->group = *group;
}

/** Counts the members, and turns *peer from a rank of the group into one of the job. */
static int64_t read_members(const char *members, int64_t *peer)
{
    int64_t count = 0, wanted = *peer;
    *peer = UNKNOWN;
    for (const char *at = members; at; at = strchr(at + 1, ','))
        if (count++ == wanted)
            *peer = strtoll(at + (*at == ','), NULL, 10);
    return members ? count : UNKNOWN;
}

static const char *text_of(struct comm_calls *calls, uint32_t id)
{
    const char *text = id ? feed_text(calls->feed, id) : "";
    return *text ? text : NULL;
}

static const char *backend_of(struct comm_calls *calls, const struct pending_call *call)
{
    bool on_gpu = call->asked.span.head.detail & WIRE_COMM_ON_GPU;
    return call->works ? "gloo" : text_of(calls, call->group.backends[on_gpu]);
}

struct arg_row {
    struct arg items[8];
    size_t count;
};

static void add_text(struct arg_row *args, const char *key, const char *text)
{
    if (text)
        args->items[args->count++] = (struct arg){key, ARG_TEXT, .text = text};
}

static void add_number(struct arg_row *args, const char *key, int64_t number)
{
    if (number >= 0)
        args->items[args->count++] = (struct arg){key, ARG_INTEGER, .integer = number};
}

static bool is_running(const struct pending_call *call)
{
    return call->works ? call->open_works : !call->has_returned;
}

static void write_call(struct comm_calls *calls, const struct pending_call *call, int64_t now)
{
    if (call->is_wrapper)
        return;
    const struct wire_comm_call *asked = &call->asked;
    enum collective_op op = collective_op_of(feed_text(calls->feed, asked->span.head.id));
    const char *members = text_of(calls, call->group.members);
    int64_t peer = asked->peer, listed = read_members(members, &peer);
    int64_t group_size = members ? listed : asked->group_size;
    const struct torch_type *type = op == OP_BARRIER ? NULL : torch_type_of(asked->type);
    bool blocks = asked->span.head.detail & WIRE_COMM_BLOCKS;
    struct arg_row args = {.count = 0};
    add_text(&args, "backend", backend_of(calls, call));
    add_text(&args, "group", text_of(calls, asked->group_name ?: call->group.head.id));
    add_text(&args, "members", members);
    add_number(&args, "group_size", group_size);
    add_text(&args, "dtype", type ? type->brief : NULL);
    add_number(&args, "peer", peer);
    add_number(&args, "tag", asked->tag);
    add_text(&args, "span", call->works || blocks ? "work" : "call");
    struct trace_writer *writer = feed_writer(calls->feed);
    int64_t bytes = collective_size(op, asked->input_bytes, asked->output_bytes, group_size);
    feed_event(calls->feed,
               &(struct event){
                   .kind = EVENT_COLLECTIVE,
                   .flags = is_running(call) ? EVENT_OPEN_END : 0,
                   .track = call->track,
                   .start = call->start,
                   .duration = MAX(call->end, is_running(call) ? now : call->end) - call->start,
                   .value = MAX(bytes, 0),
                   .link = blocks || collective_has_peer(op) ? 0 : MAX(asked->sequence, 0),
                   .symbol = trace_writer_symbol(writer,
                                                 &(struct symbol){.name = collective_op_names[op]}),
                   .site = feed_site_symbol(calls->feed, asked->site, 0),
                   .args = trace_writer_args(writer, args.items, args.count),
               });
}

static bool is_done(struct comm_calls *calls, const struct pending_call *call, int64_t now)
{
    bool is_queued = !call->works && !call->is_wrapper &&
                     !(call->asked.span.head.detail & WIRE_COMM_BLOCKS) &&
                     strcmp(backend_of(calls, call) ?: "", "gloo") == 0;
    return !is_queued && !is_running(call) && now - call->end > COMM_CALL_PATIENCE;
}

void comm_calls_write_done(struct comm_calls *calls, int64_t now)
{
    struct pending_call *pending = calls->pending.items;
    size_t done = 0, count = calls->pending.count;
    while (done < count && (count - done > MAX_PENDING || is_done(calls, &pending[done], now)))
        write_call(calls, &pending[done++], now);
    if (done)
        vector_drop_first(&calls->pending, done);
    calls->written += done;
}

void comm_calls_write_all(struct comm_calls *calls, int64_t end)
{
    VECTOR_EACH (call, &calls->pending)
        write_call(calls, call, end);
    calls->written += calls->pending.count;
    calls->pending.count = 0;
}

void comm_calls_free(struct comm_calls *calls)
{
    vector_free(&calls->pending);
    vector_free(&calls->groups);
    map_free(&calls->open);
    map_free(&calls->group_indexes);
}
