// sys.monitoring, which covers every thread and leaves the job's own profilers alone.
#include "probe/python/hook.h"
#include "probe/python/names.h"

static py_object *monitoring, *disable;
static int tool = -1;
static bool has_disabled;

// Cython's profiling reports its own functions too, which have no frame.
static py_frame *due_frame(py_object *code)
{
    py_frame *frame = hook_active() ? frame_on_top(py.PyThreadState_Get()) : NULL;
    return frame && frame_code(frame) == code ? frame : NULL;
}

/** Where calls are not recorded, most code is heard from once, and then runs as if unhooked. */
static py_object *disable_if_useless(py_object *code)
{
    if (!disable || session_armed || !calls_can_skip(code))
        return PY_NONE;
    has_disabled = true;
    py.Py_IncRef(disable);
    return disable;
}

// Callbacks get (code, offset), and then the value returned or the thing called. None is immortal.
#define CALLBACK(name, subject, action, answer)                                                    \
    static py_object *name(py_object *self, py_object *const *args, size_t count,                  \
                           py_object *keywords)                                                    \
    {                                                                                              \
        (void)self, (void)count, (void)keywords;                                                   \
        void *it = subject;                                                                        \
        if (!it)                                                                                   \
            return PY_NONE;                                                                        \
        action;                                                                                    \
        return answer;                                                                             \
    }

CALLBACK(on_start, due_frame(args[0]), calls_enter(it, false), disable_if_useless(args[0]))
CALLBACK(on_resume, due_frame(args[0]), calls_enter(it, true), disable_if_useless(args[0]))
CALLBACK(on_return, due_frame(args[0]), calls_leave(it, false, args[2]),
         disable_if_useless(args[0]))
CALLBACK(on_yield, due_frame(args[0]), calls_leave(it, true, NULL), disable_if_useless(args[0]))
// Disabling either of these two would raise an exception in the job.
CALLBACK(on_throw, due_frame(args[0]), calls_enter(it, true), PY_NONE)
CALLBACK(on_unwind, due_frame(args[0]), calls_leave(it, false, NULL), PY_NONE)
CALLBACK(on_call, names_as_builtin(args[2]), calls_c_call(it), PY_NONE)
CALLBACK(on_c_return, names_as_builtin(args[2]), calls_c_return(it), PY_NONE)

// Each is named after its event. Those about built-ins come last.
#define BUILTIN_CALLBACKS 3
static struct python_method callbacks[] = {
    {"PY_START", on_start, PYTHON_METH_VECTORCALL, NULL},
    {"PY_RESUME", on_resume, PYTHON_METH_VECTORCALL, NULL},
    {"PY_THROW", on_throw, PYTHON_METH_VECTORCALL, NULL},
    {"PY_RETURN", on_return, PYTHON_METH_VECTORCALL, NULL},
    {"PY_YIELD", on_yield, PYTHON_METH_VECTORCALL, NULL},
    {"PY_UNWIND", on_unwind, PYTHON_METH_VECTORCALL, NULL},
    {"CALL", on_call, PYTHON_METH_VECTORCALL, NULL},
    {"C_RETURN", on_c_return, PYTHON_METH_VECTORCALL, NULL},
    {"C_RAISE", on_c_return, PYTHON_METH_VECTORCALL, NULL},
};
#define CALLBACK_COUNT (sizeof(callbacks) / sizeof(*callbacks))

/** It is called directly, without the checks that CPython puts before a built-in. */
static py_object *new_callback(struct python_method *method)
{
    py_object *callback = py.PyCFunction_NewEx(method, NULL, NULL);
    if (callback)
        *py_call_slot(callback) = method->function;
    return callback;
}

/** Returns the events' bits, or -1. */
static long register_callbacks(size_t count, bool present)
{
    PY_OWNED *events = py_attribute(monitoring, "events");
    long mask = 0;
    for (size_t i = 0; i < count; i++) {
        long event = py_take_integer(py_attribute(events, callbacks[i].name));
        PY_OWNED *callback = present ? new_callback(&callbacks[i]) : NULL;
        bool done = py_done(py.PyObject_CallMethod(monitoring, "register_callback", "ilO", tool,
                                                   event, present ? callback : PY_NONE));
        mask |= done ? event : -1;
    }
    return mask;
}

// Other tools hear once more of what they have disabled, as sys.monitoring lets any tool make them.
void monitoring_hear_all(void)
{
    if (has_disabled)
        py_done(py.PyObject_CallMethod(monitoring, "restart_events", NULL));
    has_disabled = false;
}

static void remove_hook(void)
{
    if (tool >= 0) {
        py_done(py.PyObject_CallMethod(monitoring, "set_events", "ii", tool, 0));
        monitoring_hear_all(); // else code that stays idle till the next capture would be missed
        register_callbacks(CALLBACK_COUNT, false);
        py_done(py.PyObject_CallMethod(monitoring, "free_tool_id", "i", tool));
    }
    tool = -1;
    py_release(&disable);
    py_release(&monitoring);
}

static const char *install(bool builtins)
{
    monitoring = py.PySys_GetObject("monitoring");
    py.Py_IncRef(monitoring);
    disable = builtins ? NULL : py_attribute(monitoring, "DISABLE");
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
