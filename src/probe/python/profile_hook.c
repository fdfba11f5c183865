// The per-thread profile function. A thread has one, so where the job has set its own, the thread
// is left to it. Wrapping the job's would not do: torch.profiler takes its function out only if it
// finds it in place, and then frees what that function uses.
#include "probe/python/hook.h"
#include "probe/python/names.h"

static uint64_t newest_thread_id;
static bool was_displaced;

static const unsigned char *current_instruction(py_frame *frame)
{
    char *instructions = (char *)frame_code(frame) + py.layout.code_instructions;
    if (py.layout.minor < 11)
        instructions = *(char **)instructions + PYTHON_BYTES_DATA;
    return (unsigned char *)instructions + frame_offset(frame);
}

// The events are the same for a call and a resumption, and for a return and a yield.
static bool is_suspendable(py_frame *frame)
{
    return FIELD(int, frame_code(frame), py.layout.code_flags) & PYTHON_CODE_SUSPENDS;
}

static bool is_resuming(py_frame *frame)
{
    if (!is_suspendable(frame) || frame_offset(frame) < 0)
        return false;
    return py.layout.minor < 11 || current_instruction(frame)[1] != 0; // RESUME's argument
}

static bool is_suspending(py_frame *frame, py_object *result)
{
    return result && roles_open_count && is_suspendable(frame) &&
           current_instruction(frame)[0] != PYTHON_OPCODE_RETURN_VALUE;
}

static void adopt_threads(bool first_time);

// Cython's profiling reports its own functions too, with frames that are on no stack.
static py_frame *due_frame(py_object *frame_object)
{
    if (!hook_active())
        return NULL;
    py_frame *frame = py.layout.minor == 11
                          ? FIELD(py_frame *, frame_object, PYTHON_FRAME_OBJECT_FRAME)
                          : (py_frame *)frame_object;
    return frame == frame_on_top(py.PyThreadState_Get()) ? frame : NULL;
}

static int on_event(py_object *context, py_object *frame_object, int event, py_object *argument)
{
    (void)context;
    py_frame *frame;
    py_object *builtin;
    if (event == PYTHON_TRACE_CALL && (frame = due_frame(frame_object))) {
        calls_enter(frame, is_resuming(frame));
    } else if (event == PYTHON_TRACE_RETURN && (frame = due_frame(frame_object))) {
        calls_leave(frame, is_suspending(frame, argument), argument);
    } else if (event == PYTHON_TRACE_C_CALL && (builtin = names_as_builtin(argument))) {
        calls_c_call(builtin);
    } else if (event == PYTHON_TRACE_C_RETURN || event == PYTHON_TRACE_C_EXCEPTION) {
        if ((builtin = names_as_builtin(argument)))
            calls_c_return(builtin);
        // A thread's state is made by the call that starts it, so it is hooked before it runs.
        py_thread *newest = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
        if (py.PyThreadState_GetID(newest) > newest_thread_id && calls_active())
            adopt_threads(false);
    }
    return 0;
}

bool hook_follows(py_thread *thread)
{
    return py.layout.minor >= 12 || thread_profiler(thread) == on_event;
}

static void adopt_threads(bool first_time)
{
    uint64_t known_up_to = newest_thread_id;
    EACH_THREAD (thread) {
        uint64_t id = py.PyThreadState_GetID(thread);
        if (id > newest_thread_id)
            newest_thread_id = id;
        if (hook_follows(thread))
            continue;
        was_displaced |= thread_profiler(thread) || (!first_time && id <= known_up_to);
        if (!thread_profiler(thread))
            thread_set_profiler(thread, on_event);
        if (!first_time)
            calls_restart_thread(thread);
    }
}

static void remove_hook(void)
{
    EACH_THREAD (thread)
        if (hook_follows(thread))
            thread_set_profiler(thread, NULL);
}

static const char *install(bool builtins)
{
    (void)builtins;
    if (py.PySys_Audit("sys.setprofile", NULL) != 0) {
        py.PyErr_Clear();
        return "the job's audit hook would not let gputap set a profile function; allow it to "
               "record Python calls";
    }
    was_displaced = false;
    adopt_threads(true);
    return NULL;
}

static const char *maintain(void)
{
    adopt_threads(false);
    return was_displaced
               ? "the job set its own profile function (sys.setprofile, cProfile or "
                 "torch.profiler with stacks), and that thread's calls are missing for as "
                 "long; before Python 3.12 the two cannot share a thread"
               : NULL;
}

const struct call_hook profile_hook = {install, maintain, remove_hook};
