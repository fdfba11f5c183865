// The per-thread profile function. A thread has one, so where the job has set its own, ours takes
// its place and passes every event on; sys.getprofile() still returns the job's.
#include "probe/python/hook.h"
#include "probe/python/roles.h"

static uint64_t newest_thread_id;
static bool was_displaced, could_not_share;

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
    if (!hook_active())
        return 0;
    if (event == PYTHON_TRACE_CALL) {
        calls_enter(is_resuming());
    } else if (event == PYTHON_TRACE_RETURN) {
        calls_leave(is_suspending(argument), argument);
    } else if (event == PYTHON_TRACE_C_CALL) {
        calls_c_call(argument);
    } else if (event == PYTHON_TRACE_C_RETURN || event == PYTHON_TRACE_C_EXCEPTION) {
        calls_c_return(argument);
        // A thread's state is made by the call that starts it, so it is hooked before it runs.
        py_thread *newest = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
        if (py.PyThreadState_GetID(newest) > newest_thread_id)
            adopt_threads(false);
    }
    return 0;
}

// One forwarder for each of the job's profile functions: sys.setprofile, cProfile, torch.profiler.
#define FORWARDERS 4
static py_profiler *forwarded[FORWARDERS];

#define DEFINE_FORWARDER(index)                                                                    \
    static int forward_##index(py_object *context, py_object *frame, int event, py_object *value)  \
    {                                                                                              \
        on_event(context, frame, event, value);                                                    \
        return forwarded[index](context, frame, event, value);                                     \
    }
DEFINE_FORWARDER(0)
DEFINE_FORWARDER(1)
DEFINE_FORWARDER(2)
DEFINE_FORWARDER(3)
static py_profiler *const forwarders[FORWARDERS] = {forward_0, forward_1, forward_2, forward_3};

static int forwarder_index(py_profiler *profiler)
{
    int index = FORWARDERS - 1;
    while (index >= 0 && forwarders[index] != profiler)
        index--;
    return index;
}

static bool hook_thread(py_thread *thread)
{
    py_profiler **profiler = profiler_of(thread);
    if (!*profiler) {
        if (py._PyEval_SetProfile(thread, on_event, NULL) == 0)
            return true;
        py.PyErr_Clear();
        return false;
    }
    for (int i = 0; i < FORWARDERS; i++) {
        if (!forwarded[i] || forwarded[i] == *profiler) {
            forwarded[i] = *profiler;
            *profiler = forwarders[i];
            return true;
        }
    }
    return false;
}

static void adopt_threads(bool first_time)
{
    uint64_t known_up_to = newest_thread_id;
    EACH_THREAD (thread) {
        uint64_t id = py.PyThreadState_GetID(thread);
        if (id > newest_thread_id)
            newest_thread_id = id;
        if (*profiler_of(thread) == on_event || forwarder_index(*profiler_of(thread)) >= 0)
            continue;
        if (!hook_thread(thread)) {
            could_not_share = true;
        } else if (!first_time) {
            was_displaced |= id <= known_up_to;
            calls_restart_thread(thread);
        }
    }
}

static void remove_hook(void)
{
    EACH_THREAD (thread) {
        int index = forwarder_index(*profiler_of(thread));
        if (index >= 0)
            *profiler_of(thread) = forwarded[index];
        else if (*profiler_of(thread) == on_event && py._PyEval_SetProfile(thread, NULL, NULL) != 0)
            py.PyErr_Clear();
    }
}

static const char *const refusal =
    "the job's audit hook or profiler would not let gputap set a profile function; stop it to "
    "record Python calls";

static const char *install(bool builtins)
{
    (void)builtins;
    was_displaced = could_not_share = false;
    adopt_threads(true);
    if (!could_not_share)
        return NULL;
    remove_hook();
    return refusal;
}

static const char *maintain(void)
{
    adopt_threads(false);
    if (could_not_share)
        return refusal;
    return was_displaced ? "the job set its own profile function (sys.setprofile, cProfile or "
                           "torch.profiler with stacks); up to 0.1 s of that thread's calls are "
                           "missing after each change"
                         : NULL;
}

const struct call_hook profile_hook = {install, maintain, remove_hook};
