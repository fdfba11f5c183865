#include "probe/python/calls.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe/clock.h"
#include "probe/python/handover.h"
#include "probe/python/hook.h"
#include "probe/python/late.h"
#include "probe/python/names.h"
#include "probe/range/range.h"
#include "wire/python.h"

// Of a deeper stack, the innermost frames are written when recording begins.
#define MAX_RUNNING_FRAMES 2048

_Atomic uint32_t calls_capture;

static struct stream stream = {.source = WIRE_SOURCE_PYSTACK};
static bool wanted;
static int64_t hooked_at;
static bool stacks_written; // false before the first record, and after a drop
static pthread_t last_thread;

static void *reserve(uint8_t type, uint32_t id, size_t size)
{
    struct wire_record *record = stream_reserve(&stream, type, size);
    if (record)
        record->id = id;
    else
        stacks_written = false;
    return record;
}

static void write_record(uint8_t type, uint32_t id)
{
    if (reserve(type, id, sizeof(struct wire_record)))
        stream_commit(&stream);
}

static void write_instant(uint8_t type, uint32_t id)
{
    struct wire_instant *instant = reserve(type, id, sizeof(*instant));
    if (!instant)
        return;
    instant->time = clock_now();
    stream_commit(&stream);
}

static bool write_call(uint8_t type, uint32_t id, py_frame *frame, py_frame *caller, int64_t time)
{
    struct wire_call *call = reserve(type, id, sizeof(*call));
    if (!call)
        return false;
    call->time = time;
    call->frame = frame_tag(frame);
    call->caller_offset = caller ? frame_offset(caller) : 0;
    stream_commit(&stream);
    return true;
}

static void write_frame(uint8_t type, const struct function *function, py_frame *frame,
                        int64_t time)
{
    const struct role *role = function->role;
    if (!write_call(type, function->id, frame, frame_caller(frame), time))
        return;
    py_object *module = role && role->kind == ROLE_MODULE_CALL ? roles_argument(role, frame) : NULL;
    if (module)
        write_record(WIRE_PYTHON_MODULE, names_module(module));
}

static void switch_thread(pthread_t thread)
{
    write_record(WIRE_PYTHON_THREAD, probe_thread_id(thread));
    last_thread = thread;
}

/** An interpreter state can outlive its thread, whose memory is then gone. */
static bool is_mapped(pthread_t thread)
{
    int saved_errno = errno;
    bool mapped = msync((void *)(thread & -(uintptr_t)getpagesize()), 1, MS_ASYNC) == 0;
    errno = saved_errno;
    return mapped;
}

/** Fills `frames`, innermost first. */
static size_t list_frames(py_thread *thread, py_frame ***frames)
{
    static py_frame *found[MAX_RUNNING_FRAMES];
    size_t count = 0;
    for (py_frame *frame = frame_or_caller(frame_on_top(thread));
         frame && count < MAX_RUNNING_FRAMES; frame = frame_caller(frame))
        found[count++] = frame;
    *frames = found;
    return count;
}

static void write_stack(py_thread *thread, py_frame *except, int64_t time)
{
    py_frame **frames;
    size_t count = list_frames(thread, &frames);
    pthread_t owner = FIELD(pthread_t, thread, py.layout.thread_pthread);
    if (!count || !stacks_written || !is_mapped(owner))
        return;
    switch_thread(owner);
    write_record(WIRE_PYTHON_FORGET, 0);
    while (count-- && stacks_written && hook_follows(thread))
        if (frames[count] != except)
            write_frame(WIRE_PYTHON_RUNNING, names_function(frame_code(frames[count])),
                        frames[count], time);
}

static void write_all_stacks(py_frame *except)
{
    // With no drop behind us, no frame has come or gone since recording began.
    int64_t since = probe_shared->reply.recording_since;
    int64_t time = stream.dropped ? clock_now() : since > hooked_at ? since : hooked_at;
    stacks_written = true;
    last_thread = 0;
    // While the pool stays full, this first record fails, and counts as the event that it is for.
    write_record(WIRE_PYTHON_THREAD, 0);
    EACH_THREAD (thread)
        write_stack(thread, except, time);
}

static void pause_calls(void)
{
    range_pause_stream(&stream);
    stacks_written = false;
}

/** Whether an event of this thread can be written now. `entering` is a frame about to be. */
static inline bool ready(py_frame *entering)
{
    if (!wanted || !probe_recording()) {
        if (stacks_written)
            pause_calls();
        return false;
    }
    if (!stacks_written)
        write_all_stacks(entering);
    if (stacks_written && pthread_self() != last_thread)
        switch_thread(pthread_self());
    return stacks_written;
}

static void note_running_roles(py_thread *thread)
{
    py_frame **frames;
    for (size_t count = hook_follows(thread) ? list_frames(thread, &frames) : 0; count--;) {
        const struct role *role = names_function(frame_code(frames[count]))->role;
        if (role)
            roles_enter(role, thread, frames[count], false);
    }
}

void calls_begin(uint32_t capture)
{
    wanted = probe_wants(WIRE_SOURCE_PYSTACK);
    hooked_at = clock_now();
    stacks_written = false;
    stream.dropped = 0;
    EACH_THREAD (thread)
        note_running_roles(thread);
    calls_capture = capture;
}

void calls_rest(void)
{
    pause_calls();
    EACH_THREAD (thread)
        roles_forget_thread(thread);
}

void calls_catch_up(void)
{
    if (wanted && probe_recording() && !stacks_written)
        write_all_stacks(NULL);
}

void calls_restart_thread(py_thread *thread)
{
    roles_forget_thread(thread);
    note_running_roles(thread);
    if (wanted && probe_recording())
        write_stack(thread, NULL, clock_now());
}

bool calls_can_skip(py_object *code)
{
    return !wanted && calls_active() && !late_awaits_entry &&
           !roles_matter(names_function(code)->role);
}

void calls_enter(py_frame *frame, bool resumed)
{
    if (atomic_load_explicit(&late_awaits_entry, memory_order_relaxed)) {
        late_await_entry(frame_code(frame));
        if (!calls_active())
            return;
    }
    const struct function *function = names_function(frame_code(frame));
    if (function->role)
        roles_enter(function->role, py.PyThreadState_Get(), frame, !resumed);
    if (ready(frame))
        write_frame(WIRE_PYTHON_ENTER, function, frame, clock_now());
}

void calls_leave(py_frame *frame, bool suspended, py_object *result)
{
    if (ready(NULL))
        write_instant(WIRE_PYTHON_LEAVE, frame_tag(frame));
    if (roles_open_count && !suspended)
        roles_leave(frame, result);
}

void calls_c_call(py_object *builtin)
{
    py_frame *frame = frame_on_top(py.PyThreadState_Get());
    if (!frame)
        return;
    handover_c_call(builtin, frame);
    if (calls_active() && ready(NULL))
        write_call(WIRE_PYTHON_C_CALL, names_builtin(builtin), frame, frame, clock_now());
}

void calls_c_return(py_object *builtin)
{
    py_frame *frame = frame_on_top(py.PyThreadState_Get());
    if (!frame)
        return;
    handover_c_return(builtin, frame);
    if (calls_active() && ready(NULL))
        write_instant(WIRE_PYTHON_C_RETURN, frame_tag(frame));
}

void calls_gc(bool starting, int generation)
{
    if (ready(NULL))
        write_instant(starting ? WIRE_PYTHON_GC_START : WIRE_PYTHON_GC_STOP, generation);
}
