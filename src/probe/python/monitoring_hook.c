// sys.monitoring, which covers every thread and leaves the job's own profilers alone.
#include "probe/python/hook.h"

// Cython's profiling reports its own functions too, which have no frame.
static bool is_due(py_object *code)
{
    py_frame *frame = hook_active() ? frame_on_top(py.PyThreadState_Get()) : NULL;
    return frame && frame_code(frame) == code;
}

// Callbacks get (code, offset), and then the value returned or the thing called.
#define CALLBACK(name, action)                                                                     \
    static py_object *name(py_object *self, py_object *const *args, ssize_t count)                 \
    {                                                                                              \
        (void)self, (void)args, (void)count;                                                       \
        action;                                                                                    \
        return PY_NONE; /* immortal */                                                             \
    }

CALLBACK(on_start, if (is_due(args[0])) calls_enter(false))
CALLBACK(on_resume, if (is_due(args[0])) calls_enter(true))
CALLBACK(on_return, if (is_due(args[0])) calls_leave(false, args[2]))
CALLBACK(on_yield, if (is_due(args[0])) calls_leave(true, NULL))
CALLBACK(on_unwind, if (is_due(args[0])) calls_leave(false, NULL))
CALLBACK(on_call, calls_c_call(args[2]))
CALLBACK(on_c_return, calls_c_return(args[2]))

// Each is named after its event. Those about built-ins come last.
#define BUILTIN_CALLBACKS 3
static struct python_method callbacks[] = {
    {"PY_START", on_start, PYTHON_METH_FASTCALL, NULL},
    {"PY_RESUME", on_resume, PYTHON_METH_FASTCALL, NULL},
    {"PY_THROW", on_resume, PYTHON_METH_FASTCALL, NULL},
    {"PY_RETURN", on_return, PYTHON_METH_FASTCALL, NULL},
    {"PY_YIELD", on_yield, PYTHON_METH_FASTCALL, NULL},
    {"PY_UNWIND", on_unwind, PYTHON_METH_FASTCALL, NULL},
    {"CALL", on_call, PYTHON_METH_FASTCALL, NULL},
    {"C_RETURN", on_c_return, PYTHON_METH_FASTCALL, NULL},
    {"C_RAISE", on_c_return, PYTHON_METH_FASTCALL, NULL},
};
#define CALLBACK_COUNT (sizeof(callbacks) / sizeof(*callbacks))

static py_object *monitoring;
static int tool = -1;

/** Returns the events' bits, or -1. */
static long register_callbacks(size_t count, bool present)
{
    PY_OWNED *events = py_attribute(monitoring, "events");
    long mask = 0;
    for (size_t i = 0; i < count; i++) {
        long event = py_take_integer(py_attribute(events, callbacks[i].name));
        PY_OWNED *callback = present ? py.PyCFunction_NewEx(&callbacks[i], NULL, NULL) : NULL;
        bool done = py_done(py.PyObject_CallMethod(monitoring, "register_callback", "ilO", tool,
                                                   event, present ? callback : PY_NONE));
        mask |= done ? event : -1;
    }
    return mask;
}

static void remove_hook(void)
{
    if (tool >= 0) {
        py_done(py.PyObject_CallMethod(monitoring, "set_events", "ii", tool, 0));
        register_callbacks(CALLBACK_COUNT, false);
        py_done(py.PyObject_CallMethod(monitoring, "free_tool_id", "i", tool));
    }
    tool = -1;
    py_release(&monitoring);
}

static const char *install(bool builtins)
{
    monitoring = py.PySys_GetObject("monitoring");
    py.Py_IncRef(monitoring);
    // The other ids are set aside for debuggers, coverage, cProfile and optimizers.
    for (int id = 4; monitoring && id >= 3 && tool < 0; id--)
        if (py_done(py.PyObject_CallMethod(monitoring, "use_tool_id", "is", id, "gputap")))
            tool = id;
    if (tool < 0) {
        remove_hook();
        return "other tools hold both free sys.monitoring ids, 3 and 4; stop one of them to "
               "record Python calls";
    }
    long mask = register_callbacks(CALLBACK_COUNT - (builtins ? 0 : BUILTIN_CALLBACKS), true);
    if (mask > 0 && py_done(py.PyObject_CallMethod(monitoring, "set_events", "il", tool, mask)))
        return NULL;
    remove_hook();
    return "the job's audit hook would not let gputap use sys.monitoring; allow it to record "
           "Python calls";
}

const struct call_hook monitoring_hook = {.install = install, .remove = remove_hook};
