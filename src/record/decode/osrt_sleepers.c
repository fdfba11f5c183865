#include "record/decode/osrt_sleepers.h"

#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"
#include "process/stacks/blocked_call.h"
#include "process/stacks/reader.h"
#include "process/stacks/task.h"
#include "record/decode/native_stacks.h"
#include "trace/os_calls.h"

#define LEAST_INTERVAL (10 * MILLISECOND)
#define INTERVAL_PER_THREAD MILLISECOND // keeps the looking to a few percent of a core

struct sleeper {
    pid_t tid;
    uint32_t own_id;
    int64_t wakeups, last_seen;
    enum wire_wait wait;
    bool has_woken; // its span ends at the next look, by when the probe may have claimed it
};

static enum wire_wait wait_in(pid_t pid, const struct task_call *call, const char *name)
{
    enum wire_wait wait = wait_of_function(name);
    char file[64];
    blocked_call_file(pid, -1, call, file, sizeof(file));
    if (wait != WIRE_WAIT_IO)
        return wait;
    if (*file == '/')
        return starts_with(file, "/dev/") ? WIRE_WAIT_DEVICE : WIRE_WAIT_DISK;
    return strcmp(file, "pipe") == 0 ? WIRE_WAIT_PIPE
           : strstr(file, "socket")  ? WIRE_WAIT_NETWORK
                                     : wait;
}

static void name_span(struct feed *feed, struct event *span, const char *name, enum wire_wait wait)
{
    span->symbol = trace_writer_symbol(feed_writer(feed), &(struct symbol){.name = name});
    span->args = os_call_args(feed_writer(feed), wait);
}

static bool is_probes(const struct task *task)
{
    return strcmp(task->name, "gputap") == 0 || starts_with(task->name, "gputap-");
}

static void add_if_asleep(struct sleepers *sleepers, pid_t tid, const struct map *known)
{
    struct feed *feed = sleepers->open.feed;
    pid_t pid = feed_pid(feed);
    struct task task;
    struct task_call call;
    if (!task_read(pid, tid, &task) || (task.state != 'S' && task.state != 'D') ||
        is_probes(&task) || task_read_call(pid, tid, &call) != TASK_AT_REST || call.number < 0)
        return;
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/task/%d/status", pid, tid);
    pid_t inner = status ? proc_inner_id(status) : -1;
    char name[32];
    blocked_call_name(&call, name, sizeof(name));
    struct sleeper sleeper = {tid,         inner > 0 ? inner : tid,   task.wakeups,
                              clock_now(), wait_in(pid, &call, name), false};
    if (map_find(known, sleeper.own_id))
        return;
    struct event span = {
        .kind = EVENT_OS_CALL, .start = sleepers->since, .flags = EVENT_OPEN_START};
    name_span(feed, &span, name, sleeper.wait);
    struct span_stack *stack = open_spans_of(&sleepers->open, sleeper.own_id);
    if (stack && vector_reserve(&sleepers->all, sleepers->all.count + 1) &&
        open_spans_push(&sleepers->open, stack, (struct open_span){.event = span}))
        sleepers->all.items[sleepers->all.count++] = sleeper;
}

void sleepers_find(struct sleepers *sleepers, int64_t since, const struct map *known)
{
    if (sleepers->since)
        return;
    sleepers->since = since;
    SCOPED(vector) pid_list tids = {0};
    proc_list(&tids, "/proc/%d/task", feed_pid(sleepers->open.feed));
    VECTOR_EACH (tid, &tids)
        add_if_asleep(sleepers, *tid, known);
}

/** Writes its span as ending at `end`, unless that is 0. */
static void remove_sleeper(struct sleepers *sleepers, struct sleeper *sleeper, int64_t end)
{
    struct span_stack *stack = open_spans_of(&sleepers->open, sleeper->own_id);
    if (stack && stack->spans.count && end > sleepers->since)
        open_spans_end(&sleepers->open, stack, 0, end);
    else if (stack && stack->spans.count)
        open_spans_discard(&sleepers->open, stack);
    *sleeper = sleepers->all.items[--sleepers->all.count];
}

void sleepers_note_call(struct sleepers *sleepers, uint32_t tid, int64_t start)
{
    VECTOR_EACH (sleeper, &sleepers->all)
        if (sleeper->own_id == tid)
            return remove_sleeper(sleepers, sleeper,
                                  start > sleeper->last_seen ? sleeper->last_seen : 0);
}

static void look_at(pid_t pid, struct sleeper *sleeper)
{
    int64_t now = clock_now();
    struct task task;
    sleeper->has_woken |= !task_read(pid, sleeper->tid, &task) || task.state == 'R' ||
                          task.wakeups != sleeper->wakeups;
    if (!sleeper->has_woken)
        sleeper->last_seen = now;
}

void sleepers_look(struct sleepers *sleepers)
{
    if (!sleepers->all.count || clock_now() < sleepers->next_look)
        return;
    for (size_t i = sleepers->all.count; i-- > 0;) {
        struct sleeper *sleeper = &sleepers->all.items[i];
        if (sleeper->has_woken)
            remove_sleeper(sleepers, sleeper, sleeper->last_seen);
        else
            look_at(feed_pid(sleepers->open.feed), sleeper);
    }
    sleepers->next_look =
        clock_now() + MAX(LEAST_INTERVAL, (int64_t)sleepers->all.count * INTERVAL_PER_THREAD);
}

/** The frames inside libc give way to the name of the function that was called, if it is known. */
static void add_stack(struct sleepers *sleepers, const struct sleeper *sleeper,
                      const thread_frames *frames)
{
    struct span_stack *stack = open_spans_of(&sleepers->open, sleeper->own_id);
    if (!stack || !stack->spans.count)
        return;
    struct event *span = &stack->spans.items[0].event;
    size_t first = 0;
    for (size_t i = 0; i < frames->count && !strcmp(frames->items[i].file, frames->items[0].file);
         i++) {
        enum wire_wait wait = wait_of_function(frames->items[i].name ?: "");
        if (wait == WIRE_WAIT_OTHER)
            continue;
        name_span(sleepers->open.feed, span, frames->items[i].name,
                  wait == WIRE_WAIT_IO ? sleeper->wait : wait);
        first = i + 1;
    }
    struct named_stack named = native_stacks_write(feed_writer(sleepers->open.feed),
                                                   frames->items + first, frames->count - first);
    span->stack = named.stack;
    span->site = named.site;
}

/** A thread that has not woken has the stack that it had at the start. */
static void add_stacks(struct sleepers *sleepers, struct binaries *binaries)
{
    pid_t pid = feed_pid(sleepers->open.feed);
    SCOPED(vector) pid_list tids = {0};
    VECTOR_EACH (sleeper, &sleepers->all)
        if (!sleeper->has_woken && !vector_push(&tids, sleeper->tid))
            return;
    SCOPED(stack_reader) struct stack_reader *reader = NULL;
    SCOPED(thread_stacks) thread_stacks stacks = {0};
    if (tids.count)
        error_free(stack_reader_open(pid, binaries, &reader)
                       ?: stack_reader_at_rest(reader, tids.items, tids.count, &stacks));
    VECTOR_EACH (stack, &stacks)
        VECTOR_EACH (sleeper, &sleepers->all) {
            if (sleeper->tid != stack->tid || !stack->frames.count)
                continue;
            struct sleeper again = *sleeper;
            look_at(pid, &again);
            if (!again.has_woken)
                add_stack(sleepers, sleeper, &stack->frames);
        }
}

void sleepers_finish(struct sleepers *sleepers, int64_t time)
{
    VECTOR_EACH (sleeper, &sleepers->all)
        look_at(feed_pid(sleepers->open.feed), sleeper);
    struct binaries *binaries = binaries_new();
    if (binaries)
        add_stacks(sleepers, binaries);
    binaries_free(binaries);
    for (size_t i = sleepers->all.count; i-- > 0;)
        if (sleepers->all.items[i].has_woken)
            remove_sleeper(sleepers, &sleepers->all.items[i],
                           MIN(sleepers->all.items[i].last_seen, time));
    open_spans_cut_all(&sleepers->open, time);
}

void sleepers_free(struct sleepers *sleepers)
{
    open_spans_free(&sleepers->open);
    vector_free(&sleepers->all);
}
