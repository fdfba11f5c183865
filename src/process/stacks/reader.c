#include "process/stacks/reader.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/proc.h"
#include "process/access.h"
#include "process/memory.h"
#include "process/stacks/blocked_call.h"
#include "process/stacks/unwind.h"

#define SAMPLE_PATIENCE (20 * MILLISECOND)
#define WHOLE_PATIENCE (400 * MILLISECOND)

struct stack_reader {
    struct address_space space;
    struct code_map code;
    struct python_reader *python;
    struct error *python_failure;
    struct python_threads python_threads;
    bool can_unwind;
};

static void look_for_python(struct stack_reader *reader)
{
    error_free(reader->python_failure);
    reader->python_failure = python_reader_open(reader->space.pid, &reader->python);
    if (reader->python_failure && reader->python_failure->code == ERROR_NOT_FOUND)
        error_free(TAKE(reader->python_failure));
}

struct error *stack_reader_open(pid_t pid, struct binaries *binaries, struct stack_reader **out)
{
    SCOPED(stack_reader) struct stack_reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return error_no_memory();
    reader->space =
        (struct address_space){.pid = pid, .memory = proc_open(O_RDONLY, "/proc/%d/mem", pid)};
    if (reader->space.memory < 0)
        return access_explain(pid, errno);
    reader->code = (struct code_map){.space = &reader->space, .binaries = binaries};
    SCOPED(error) struct error *no_rules = frame_rules_check();
    reader->can_unwind = !no_rules;
    look_for_python(reader);
    *out = TAKE(reader);
    return NULL;
}

void stack_reader_close(struct stack_reader *reader)
{
    if (!reader)
        return;
    python_reader_close(reader->python);
    error_free(reader->python_failure);
    code_map_clear(&reader->code);
    maps_free(&reader->space.maps);
    scoped_fd(&reader->space.memory);
    free(reader);
}

struct python_reader *stack_reader_python(const struct stack_reader *reader,
                                          const struct error **why)
{
    *why = reader->python_failure;
    return reader->python;
}

struct python_threads stack_reader_python_threads(const struct stack_reader *reader)
{
    return reader->python_threads;
}

void thread_stacks_free(thread_stacks *stacks)
{
    VECTOR_EACH (stack, stacks) {
        vector_free(&stack->frames);
        free(stack->kernel_text);
    }
    vector_free(stacks);
}

static struct error *read_maps(struct stack_reader *reader)
{
    struct address_space *space = &reader->space;
    code_map_clear(&reader->code);
    if (memory_is_gone(space->memory) || !maps_read(space->pid, &space->maps))
        return error_new(ERROR_NOT_FOUND,
                         "process %d has ended or runs another program; examine it again",
                         space->pid);
    return NULL;
}

static struct error *read_python(struct stack_reader *reader)
{
    reader->python_threads = (struct python_threads){0};
    return reader->python ? python_reader_threads(reader->python, &reader->python_threads) : NULL;
}

/** A thread has a state in each interpreter that it has entered. */
static const struct python_thread *python_thread_of(const struct stack_reader *reader, pid_t tid)
{
    const struct python_thread *found = NULL;
    VECTOR_EACH (thread, &reader->python_threads)
        if (thread->tid == tid && (!found || !found->frame_count))
            found = thread;
    return found;
}

static bool add_frames(struct stack_reader *reader, const struct snapshot *snapshot,
                       struct thread_stack *stack)
{
    SCOPED(vector) native_frames found = {0};
    SCOPED(vector) thread_frames native = {0};
    stack->is_complete = reader->can_unwind && unwind(&reader->code, snapshot, &found);
    stack->native_failure = snapshot->failure;
    const struct mapping *interpreter = stack->python ? maps_python(&reader->space.maps) : NULL;
    return frames_describe(&found, interpreter, &native) &&
           frames_merge(&native, stack->is_complete, stack->python, &stack->frames);
}

static struct error *sample_main_thread(struct stack_reader *reader, thread_stacks *out)
{
    struct error *error = read_maps(reader);
    if (error || !reader->can_unwind)
        return error;
    struct snapshot snapshot = {.tid = reader->space.pid};
    snapshots_take(&reader->space, &snapshot, 1, SAMPLE_PATIENCE);
    bool has_room = vector_push(out, (struct thread_stack){.tid = snapshot.tid}) &&
                    add_frames(reader, &snapshot, vector_last(out));
    buffer_free(&snapshot.stack);
    return has_room ? NULL : error_no_memory();
}

struct error *stack_reader_sample(struct stack_reader *reader, thread_stacks *out)
{
    if (!reader->python)
        return sample_main_thread(reader, out);
    struct error *error = read_python(reader);
    VECTOR_EACH (thread, &reader->python_threads) {
        // A stack that was read in part would look like movement.
        bool is_torn = !thread->complete && thread->frame_count < PYTHON_MAX_FRAMES;
        if (error || !thread->tid || is_torn || python_thread_of(reader, thread->tid) != thread)
            continue;
        if (!vector_push(out, (struct thread_stack){.tid = thread->tid, .python = thread}) ||
            !frames_merge(&(thread_frames){0}, false, thread, &vector_last(out)->frames))
            return error_no_memory();
    }
    return error;
}

struct error *stack_reader_at_rest(struct stack_reader *reader, const pid_t *tids, size_t count,
                                   thread_stacks *out)
{
    struct error *error = read_maps(reader) ?: read_python(reader);
    for (size_t i = 0; i < count && !error; i++) {
        struct snapshot snapshot = {.tid = tids[i]};
        struct thread_stack stack = {.tid = tids[i], .python = python_thread_of(reader, tids[i])};
        if (snapshot_take_at_rest(&reader->space, &snapshot) &&
            !(vector_push(out, stack) && add_frames(reader, &snapshot, vector_last(out))))
            error = error_no_memory();
        buffer_free(&snapshot.stack);
    }
    return error;
}

static void add_kernel_frames(pid_t pid, struct thread_stack *stack)
{
    if (stack->task.state == 'R')
        return;
    task_read_wchan(pid, stack->tid, stack->wchan, sizeof(stack->wchan));
    SCOPED(vector) kernel_frames names = {0};
    stack->kernel_text = proc_read(NULL, "/proc/%d/task/%d/stack", pid, stack->tid);
    task_parse_kernel_stack(stack->kernel_text, &names);
    VECTOR_EACH (name, &names)
        if (!vector_push(&stack->frames, (struct thread_frame){.name = *name, .file = KERNEL_FILE}))
            break;
}

static void add_call(pid_t pid, int memory, const struct task_call *call,
                     struct thread_stack *stack)
{
    blocked_call_name(call, stack->system_call, sizeof(stack->system_call));
    blocked_call_file(pid, memory, call, stack->file, sizeof(stack->file));
}

static bool add_thread(pid_t pid, pid_t tid, thread_stacks *out)
{
    struct thread_stack stack = {.tid = tid};
    return task_read(pid, tid, &stack.task) && vector_push(out, stack);
}

void stacks_from_kernel(pid_t pid, thread_stacks *out)
{
    SCOPED(vector) pid_list tids = {0};
    proc_list(&tids, "/proc/%d/task", pid);
    VECTOR_EACH (tid, &tids) {
        struct task_call call;
        if (!add_thread(pid, *tid, out))
            continue;
        add_kernel_frames(pid, vector_last(out));
        if (task_read_call(pid, *tid, &call) == TASK_AT_REST)
            add_call(pid, -1, &call, vector_last(out));
    }
}

typedef VECTOR(struct snapshot) snapshot_list;

static void scoped_snapshots(snapshot_list *snapshots)
{
    VECTOR_EACH (snapshot, snapshots)
        buffer_free(&snapshot->stack);
    vector_free(snapshots);
}

struct error *stack_reader_whole(struct stack_reader *reader, thread_stacks *out)
{
    pid_t pid = reader->space.pid;
    if (!reader->python)
        look_for_python(reader); // it may have started since
    struct error *error = read_maps(reader);
    if (error)
        return error;
    SCOPED(vector) pid_list tids = {0};
    SCOPED(snapshots) snapshot_list snapshots = {0};
    size_t first = out->count;
    proc_list(&tids, "/proc/%d/task", pid);
    VECTOR_EACH (tid, &tids)
        if (add_thread(pid, *tid, out) && !vector_push(&snapshots, (struct snapshot){.tid = *tid}))
            return error_no_memory();

    // All that changes is read first, close together; files are opened afterwards.
    snapshots_take(&reader->space, snapshots.items, snapshots.count,
                   reader->can_unwind ? WHOLE_PATIENCE : 0);
    if ((error = read_python(reader)))
        return error;
    for (size_t i = 0; i < snapshots.count; i++) {
        add_kernel_frames(pid, &out->items[first + i]);
        add_call(pid, reader->space.memory, &snapshots.items[i].call, &out->items[first + i]);
    }
    for (size_t i = 0; i < snapshots.count; i++) {
        struct thread_stack *stack = &out->items[first + i];
        stack->python = python_thread_of(reader, stack->tid);
        if (!add_frames(reader, &snapshots.items[i], stack))
            return error_no_memory();
    }
    return NULL;
}
