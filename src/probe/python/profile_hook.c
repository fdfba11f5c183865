// The per-thread profile function. A thread has one, so where the job has set its own, the thread
// is left to it. Wrapping the job's would not do: torch.profiler takes its function out only if it
// finds it in place, and then frees what that function uses.
#include "probe/python/hook.h"
#include "probe/python/roles.h"

static uint64_t newest_thread_id;
static bool was_displaced, was_refused;

static py_profiler **profiler_of(py_thread *thread)
{
    return &FIELD(py_profiler *, thread, py.layout.thread_profiler);
}

static const unsigned char *current_instruction(py_frame *frame)
{
    char *instructions = (char *)frame_code(frame) + py.layout.code_instructions;
    if (py.layout.minor < 11)
        instructions = *(char **)instructions + PYTHON_BYTES_DATA;
    return (unsigned char *)instructions + frame_offset(frame);
}

// The events are the same for a call and a resumption, and for a return and a yield.
static py_frame *suspendable_frame(void)
{
    py_frame *frame = frame_on_top(py.PyThreadState_Get());
    return FIELD(int, frame_code(frame), py.layout.code_flags) & PYTHON_CODE_SUSPENDS ? frame
                                                                                      : NULL;
}

static bool is_resuming(void)
{
    py_frame *frame = suspendable_frame();
    if (!frame || frame_offset(frame) < 0)
        return false;
    return py.layout.minor < 11 || current_instruction(frame)[1] != 0; // RESUME's argument
}

static bool is_suspending(py_object *result)
{
    py_frame *frame = result && roles_open_count ? suspendable_frame() : NULL;
    return frame && current_instruction(frame)[0] != PYTHON_OPCODE_RETURN_VALUE;
}

static void adopt_threads(bool first_time);

static int on_event(py_object *context, py_object *frame, int event, py_object *argument)
{
    (void)context;
    (void)frame;
    if (event == PYTHON_TRACE_CALL && hook_active()) {
        calls_enter(is_resuming());
    } else if (event == PYTHON_TRACE_RETURN && hook_active()) {
        calls_leave(is_suspending(argument), argument);
    } else if (event == PYTHON_TRACE_C_CALL) {
        calls_c_call(argument);
    } else if (event == PYTHON_TRACE_C_RETURN || event == PYTHON_TRACE_C_EXCEPTION) {
        calls_c_return(argument);
        // A thread's state is made by the call that starts it, so it is hooked before it runs.
        py_thread *newest = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
        if (py.PyThreadState_GetID(newest) > newest_thread_id && calls_active())
            adopt_threads(false);
    }
    return 0;
}

bool hook_follows(py_thread *thread)
{
    return py.layout.minor >= 12 || *profiler_of(thread) == on_event;
}

static bool set_profiler(py_thread *thread, py_profiler *profiler)
{
    if (py._PyEval_SetProfile(thread, profiler, NULL) == 0)
        return true;
    py.PyErr_Clear();
    return false;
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
        was_displaced |= *profiler_of(thread) || (!first_time && id <= known_up_to);
        if (!*profiler_of(thread) && !set_profiler(thread, on_event))
            was_refused = true;
        if (!first_time)
            calls_restart_thread(thread);
    }
}

static void remove_hook(void)
{
    EACH_THREAD (thread)
        if (hook_follows(thread))
            set_profiler(thread, NULL);
}

static const char *const refusal =
    "the job's audit hook would not let gputap set a profile function; allow it to record Python "
    "calls";

static const char *install(bool builtins)
{
    (void)builtins;
    was_displaced = was_refused = false;
    adopt_threads(true);
    if (!was_refused)
        return NULL;
    remove_hook();
    return refusal;
}

static const char *maintain(void)
{
    adopt_threads(false);
    if (was_refused)
        return refusal;
    return was_displaced
               ? "the job set its own profile function (sys.setprofile, cProfile or "
                 "torch.profiler with stacks), and that thread's calls are missing for as "
                 "long; before Python 3.12 the two cannot share a thread"
               : NULL;
}

const struct call_hook profile_hook = {install, maintain, remove_hook};
