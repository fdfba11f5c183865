#include "host/stacks/stack_log.h"

#include <pthread.h>

#include "base/intern.h"
#include "process/stacks/frame_symbol.h"
#include "trace/samples.h"
#include "trace/store/layout.h"

#define MAX_QUEUED 1000000

struct queued_sample {
    int64_t time, weight;
    uint32_t process, stack;
    pid_t tid;
    enum sample_clock clock;
    char thread_name[16];
};

/** What has come since the last drain. Symbols and stacks have the log's own ids, from 1. */
struct queue {
    struct buffer symbols;
    VECTOR(struct stack_frame) frames;
    VECTOR(struct queued_sample) samples;
};

struct written_frame {
    uint32_t caller, depth; // the log's id; how many frames the stack has
    uint32_t symbol, stack; // the writer's ids
};

struct thread {
    uint32_t track, stack;
    int64_t sampled_at;
    VECTOR(int64_t) starts; // of the stack's frames, outermost first
    char name[16];
};

struct stack_log {
    pthread_mutex_t lock;
    struct queue queue;
    struct interner symbol_ids;
    struct map stack_ids;
    struct buffer key;

    // The draining thread's:
    VECTOR(uint32_t) symbols;
    VECTOR(struct written_frame) frames;
    VECTOR(struct thread) threads;
    struct map thread_numbers;
    bool has_failed; // memory ran out, so later ids mean nothing
};

struct stack_log *stack_log_new(void)
{
    struct stack_log *log = malloc(sizeof(*log));
    if (!log)
        return NULL;
    *log = (struct stack_log){.lock = PTHREAD_MUTEX_INITIALIZER};
    log->has_failed =
        !vector_push(&log->symbols, 0) || !vector_push(&log->frames, (struct written_frame){0});
    return log;
}

static void scoped_queue(struct queue *queue)
{
    buffer_free(&queue->symbols);
    vector_free(&queue->frames);
    vector_free(&queue->samples);
}

void stack_log_free(struct stack_log *log)
{
    if (!log)
        return;
    scoped_queue(&log->queue);
    interner_free(&log->symbol_ids);
    map_free(&log->stack_ids);
    buffer_free(&log->key);
    VECTOR_EACH (thread, &log->threads)
        vector_free(&thread->starts);
    vector_free(&log->symbols);
    vector_free(&log->frames);
    vector_free(&log->threads);
    map_free(&log->thread_numbers);
    free(log);
}

/** Puts a frame on top of *stack. */
static bool push_frame(struct stack_log *log, struct symbol symbol, uint32_t *stack)
{
    struct buffer *key = &log->key;
    key->size = 0;
    buffer_whole_text(key, symbol.name);
    buffer_whole_text(key, symbol.file ?: "");
    buffer_whole_text(key, symbol.build_id ?: "");
    buffer_varint(key, symbol.line);
    buffer_varint(key, symbol.offset);
    struct queue *queue = &log->queue;
    if (key->failed || !buffer_room(&queue->symbols, key->size) ||
        !vector_reserve(&queue->frames, queue->frames.count + 1))
        return false;
    bool is_new;
    uint32_t id = intern(&log->symbol_ids, key->data, key->size, &is_new);
    if (id && is_new)
        buffer_append(&queue->symbols, key->data, key->size);
    uint64_t *known = id ? map_slot(&log->stack_ids, map_pair(*stack, id)) : NULL;
    if (!known)
        return false;
    if (!*known) {
        *known = log->stack_ids.count;
        queue->frames.items[queue->frames.count++] = (struct stack_frame){id, *stack};
    }
    *stack = *known;
    return true;
}

bool stack_log_add(struct stack_log *log, uint32_t process, const struct stack_sample *sample)
{
    struct queued_sample queued = {.time = sample->time,
                                   .weight = sample->weight,
                                   .process = process,
                                   .tid = sample->tid,
                                   .clock = sample->clock};
    snprintf(queued.thread_name, sizeof(queued.thread_name), "%s", sample->thread_name);
    pthread_mutex_lock(&log->lock);
    bool has_room = log->queue.samples.count < MAX_QUEUED &&
                    (sample->is_complete ||
                     push_frame(log, (struct symbol){.name = FRAME_INCOMPLETE}, &queued.stack));
    for (size_t i = sample->frames->count; has_room && i-- > 0;) {
        struct frame_place place;
        has_room = push_frame(log, frame_symbol(&sample->frames->items[i], &place), &queued.stack);
    }
    has_room = has_room && vector_push(&log->queue.samples, queued);
    pthread_mutex_unlock(&log->lock);
    return has_room;
}

static bool write_definitions(struct stack_log *log, const struct queue *queue,
                              struct trace_writer *writer)
{
    for (struct scanner left = {queue->symbols.data, queue->symbols.size, false}; left.left;) {
        struct symbol symbol;
        symbol.name = scan_text(&left);
        symbol.file = scan_text(&left);
        symbol.build_id = scan_text(&left);
        symbol.line = scan_varint(&left);
        symbol.offset = scan_varint(&left);
        if (!vector_push(&log->symbols, trace_writer_symbol(writer, &symbol)))
            return false;
    }
    VECTOR_EACH (frame, &queue->frames) {
        struct written_frame caller = log->frames.items[frame->caller];
        uint32_t symbol = log->symbols.items[frame->symbol];
        uint32_t stack = trace_writer_stack(writer, (struct stack_frame){symbol, caller.stack});
        if (!vector_push(&log->frames,
                         (struct written_frame){frame->caller, caller.depth + 1, symbol, stack}))
            return false;
    }
    return true;
}

/** Ends the thread's frames that `next` does not share. */
static void leave_frames(const struct stack_log *log, struct thread *thread, uint32_t next,
                         struct trace_writer *writer)
{
    const struct written_frame *frames = log->frames.items;
    while (thread->stack != next) {
        const struct written_frame *frame = &frames[thread->stack];
        if (frames[next].depth > frame->depth) {
            next = frames[next].caller;
            continue;
        }
        int64_t start = thread->starts.items[--thread->starts.count];
        trace_writer_event(writer, &(struct event){.start = start,
                                                   .duration = thread->sampled_at - start,
                                                   .track = thread->track,
                                                   .symbol = frame->symbol,
                                                   .stack = frame->stack,
                                                   .kind = EVENT_FRAME});
        thread->stack = frame->caller;
    }
}

static struct thread *thread_of(struct stack_log *log, const struct queued_sample *sample,
                                struct trace_writer *writer)
{
    uint64_t *number = map_slot(&log->thread_numbers, map_pair(sample->process, sample->tid));
    if (!number || (!*number && !vector_push(&log->threads, (struct thread){0})))
        return NULL;
    struct thread *thread = &log->threads.items[(*number ?: log->threads.count) - 1];
    if (*number && strcmp(thread->name, sample->thread_name) == 0)
        return thread;
    char name[64];
    snprintf(name, sizeof(name), "%s (%s samples)", sample->thread_name,
             sample->clock == SAMPLE_OF_CPU_TIME ? "CPU" : "Python");
    struct trace_track track = {sample->process, TRACK_THREAD, sample->tid, UNKNOWN, name};
    trace_writer_reserve_process(writer, sample->process);
    if (*number)
        trace_writer_update_track(writer, thread->track, &track);
    else
        thread->track = trace_writer_track(writer, &track);
    *number = *number ?: log->threads.count;
    memcpy(thread->name, sample->thread_name, sizeof(thread->name));
    return thread;
}

static bool write_sample(struct stack_log *log, const struct queued_sample *sample,
                         struct trace_writer *writer)
{
    struct thread *thread = thread_of(log, sample, writer);
    const struct written_frame *top = &log->frames.items[sample->stack];
    if (!thread || !vector_reserve(&thread->starts, top->depth))
        return false;
    int64_t time = MAX(sample->time, thread->sampled_at);
    bool has_paused = time - thread->sampled_at > 2 * sample->weight;
    leave_frames(log, thread, has_paused ? 0 : sample->stack, writer);
    while (thread->starts.count < top->depth)
        thread->starts.items[thread->starts.count++] =
            has_paused ? time - sample->weight : thread->sampled_at;
    thread->stack = sample->stack;
    thread->sampled_at = time;

    const struct arg marks[] = {{SAMPLE_BY_WALL_CLOCK, ARG_INTEGER, .integer = 1},
                                {SAMPLE_IDLE, ARG_INTEGER, .integer = 1}};
    struct event event = {.start = time,
                          .value = sample->weight,
                          .track = thread->track,
                          .stack = top->stack,
                          .kind = EVENT_SAMPLE};
    if (sample->clock != SAMPLE_OF_CPU_TIME)
        event.args = trace_writer_args(writer, marks, sample->clock == SAMPLE_OF_IDLE_TIME ? 2 : 1);
    trace_writer_event(writer, &event);
    return true;
}

size_t stack_log_drain(struct stack_log *log, struct trace_writer *writer)
{
    pthread_mutex_lock(&log->lock);
    SCOPED(queue) struct queue queue = log->queue;
    log->queue = (struct queue){0};
    pthread_mutex_unlock(&log->lock);
    log->has_failed = log->has_failed || !write_definitions(log, &queue, writer);
    size_t written = 0;
    VECTOR_EACH (sample, &queue.samples)
        written += !log->has_failed && write_sample(log, sample, writer);
    if (written < queue.samples.count)
        trace_writer_lost(writer, queue.samples.count - written, "gputap ran out of memory");
    return written;
}

void stack_log_end_frames(struct stack_log *log, struct trace_writer *writer)
{
    VECTOR_EACH (thread, &log->threads)
        leave_frames(log, thread, 0, writer);
}
