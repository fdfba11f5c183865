// Calls of libc that may block. One that lasts is announced, so it appears even if it never ends.
#include "base/map.h"
#include "base/vector.h"
#include "record/native_stacks.h"
#include "trace/os_calls.h"

#define MAX_THREADS 1000000

struct thread {
    bool is_blocked;
    struct wire_os_call blocked;
    int64_t last_end; // of its outermost calls, on the job's clock
};

struct os_calls {
    struct feed *feed;
    struct native_stacks *stacks;
    VECTOR(struct thread) threads;
    struct map indexes; // by thread id
    uint32_t symbols[WIRE_OS_FUNCTION_COUNT], args[WIRE_WAIT_COUNT];
};

static void *create(struct feed *feed)
{
    SCOPED(memory) struct os_calls *calls = calloc(1, sizeof(*calls));
    if (!calls || !(calls->stacks = native_stacks_create(feed)))
        return NULL;
    calls->feed = feed;
    return TAKE(calls);
}

static struct thread *thread_of(struct os_calls *calls, uint32_t tid)
{
    const uint64_t *index = map_find(&calls->indexes, tid);
    if (index)
        return &calls->threads.items[*index];
    return calls->threads.count < MAX_THREADS && vector_push(&calls->threads, (struct thread){0}) &&
                   map_put(&calls->indexes, tid, calls->threads.count - 1)
               ? vector_last(&calls->threads)
               : NULL;
}

/** `end` is on the trace's clock. */
static void write_call(struct os_calls *calls, const struct wire_os_call *call, int64_t end)
{
    struct trace_writer *writer = feed_writer(calls->feed);
    uint32_t *symbol = &calls->symbols[call->head.detail], *args = &calls->args[call->wait];
    char room[32];
    if (!*symbol)
        *symbol = trace_writer_symbol(
            writer, &(struct symbol){.name = os_function_name(call->head.detail, room)});
    if (!*args)
        *args = os_call_args(writer, call->wait);
    struct named_stack stack = native_stacks_name(calls->stacks, call->stack);
    int64_t start = feed_time(calls->feed, call->start);
    feed_event(calls->feed,
               &(struct event){
                   .kind = EVENT_OS_CALL,
                   .start = start,
                   .duration = MAX(0, end - start),
                   .track = feed_thread_track(calls->feed, call->head.id),
                   .symbol = *symbol,
                   .site = stack.site,
                   .stack = stack.stack,
                   .args = *args,
                   .flags = (call->flags & WIRE_OS_BEGAN_EARLIER ? EVENT_OPEN_START : 0) |
                            (call->flags & WIRE_OS_END_UNSEEN ? EVENT_OPEN_END : 0),
               });
}

static void cut_blocked(struct os_calls *calls, struct thread *thread, int64_t end)
{
    thread->blocked.flags |= WIRE_OS_END_UNSEEN;
    if (thread->is_blocked)
        write_call(calls, &thread->blocked, end);
    thread->is_blocked = false;
}

static void take_blocked(struct os_calls *calls, struct thread *thread,
                         const struct wire_os_call *call)
{
    if (call->start < thread->last_end)
        return;
    // The end of an earlier one is yet to be read, from the thread's own stream.
    thread->blocked = *call;
    thread->is_blocked = true;
    // Names are looked up while the thread and its libraries are there.
    feed_thread_track(calls->feed, call->head.id);
    native_stacks_name(calls->stacks, call->stack);
}

static void take_returned(struct os_calls *calls, struct thread *thread, struct wire_os_call call)
{
    if (!(call.flags & WIRE_OS_NESTED)) {
        if (thread->is_blocked && thread->blocked.start == call.start) {
            call.stack = call.stack.native ? call.stack : thread->blocked.stack;
            thread->is_blocked = false;
        }
        // If its end was dropped, it had ended by now.
        thread->is_blocked &= thread->blocked.start > call.start;
        thread->last_end = MAX(thread->last_end, call.end);
    }
    write_call(calls, &call, feed_time(calls->feed, call.end));
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    struct os_calls *calls = state;
    const struct wire_os_call *call = RECORD_AS(wire_os_call, record);
    if (!call || record->detail >= WIRE_OS_FUNCTION_COUNT || call->wait >= WIRE_WAIT_COUNT)
        return false;
    if (record->type == WIRE_OSRT_BEGIN)
        return true;
    struct thread *thread = thread_of(calls, record->id);
    if (thread && record->type == WIRE_OSRT_BLOCKED)
        take_blocked(calls, thread, call);
    else if (thread && record->type == WIRE_OSRT_RETURNED)
        take_returned(calls, thread, *call);
    else
        return false;
    return true;
}

static void finish(void *state, int64_t time)
{
    struct os_calls *calls = state;
    VECTOR_EACH (thread, &calls->threads)
        cut_blocked(calls, thread, time);
}

static void destroy(void *state)
{
    struct os_calls *calls = state;
    native_stacks_destroy(calls->stacks);
    vector_free(&calls->threads);
    map_free(&calls->indexes);
    free(calls);
}

const struct decoder osrt_decoder = {
    .create = create, .decode = decode, .finish = finish, .destroy = destroy};
