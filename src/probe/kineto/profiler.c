#include "probe/kineto/profiler.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>

#include "probe/cuda/kineto_state.h"
#include "probe/library.h"
#include "probe/python/script.h"

EMBED_SCRIPT(plan_source, PLAN_PATH);

#define STATE_METHOD(name) "_ZN5torch8profiler4impl17ProfilerStateBase" name

/** A shared_ptr, made too large for registers so that C returns it as C++ does. */
struct state_pointer {
    void *words[3];
};

typedef py_object *any_builtin(void *, void *, void *, void *);

/** A built-in that starts a profiler, with a definition of ours in place of its own. */
struct watched {
    const char *name;
    any_builtin *replacement;
    py_object *function;
    struct python_method *real, ours;
};

static py_object *plan, *exit_callback;
static void (*before_rival)(bool exiting);
static struct state_pointer (*pop_state)(bool global);
static void (*remove_callback)(void *state);

static py_object *planned(const char *name)
{
    return py.PyDict_GetItemString(plan, name) ?: PY_NONE;
}

enum profiler_plan profiler_plan(struct profiler_options options, struct profiler_traits *traits)
{
    py_thread *thread = py.PyEval_SaveThread(); // a library's constructor may be waiting for it
    void *torch = library_find("libtorch_cpu.so");
    pop_state = torch ? dlsym(torch, STATE_METHOD("3popEb")) : NULL;
    remove_callback = torch ? dlsym(torch, STATE_METHOD("14removeCallbackEv")) : NULL;
    // Until the callbacks shared ownership of the state, stopping freed it under running threads.
    // Allocations are reported only to a thread's own profiler.
    traits->all_threads = torch && dlsym(torch, STATE_METHOD("9getGlobalEv")) && !options.memory;
    py.PyEval_RestoreThread(thread);

    py_object *globals = script_open(plan_source);
    py_object *function = globals ? py.PyDict_GetItemString(globals, "plan") : NULL;
    if (function)
        plan = py.PyObject_CallFunction(function, "iiii", options.gpu, options.shapes,
                                        options.memory, traits->all_threads);
    py.PyErr_Clear();
    script_close(globals);
    if (py_is(plan, PYTHON_TYPE_IS_DICT)) {
        traits->has_device = planned("has_device") == py._Py_TrueStruct;
        traits->all_threads = planned("all_threads") == py._Py_TrueStruct;
        return PROFILER_PLANNED;
    }
    enum profiler_plan outcome = plan == PY_NONE             ? PROFILER_NOT_IMPORTED
                                 : plan == py._Py_TrueStruct ? PROFILER_FORKED
                                                             : PROFILER_UNKNOWN;
    py_release(&plan);
    return outcome;
}

static any_builtin before_prepare, before_enable, before_legacy;

static struct watched watched[] = {
    {.name = "_prepare_profiler", .replacement = before_prepare},
    {.name = "_enable_profiler", .replacement = before_enable},
    {.name = "_enable_profiler_legacy", .replacement = before_legacy},
};

#define EACH_WATCHED(one)                                                                          \
    for (struct watched *one = watched; one < watched + sizeof(watched) / sizeof(*watched); one++)

// Four arguments pass on whichever convention this pybind11 uses.
#define REPLACEMENT(name, index)                                                                   \
    static py_object *name(void *self, void *first, void *second, void *third)                     \
    {                                                                                              \
        before_rival(false);                                                                       \
        any_builtin *real = watched[index].real->function;                                         \
        return real(self, first, second, third);                                                   \
    }

REPLACEMENT(before_prepare, 0)
REPLACEMENT(before_enable, 1)
REPLACEMENT(before_legacy, 2)

static py_object *before_exit(py_object *self, py_object *const *args, ssize_t count)
{
    (void)self, (void)args, (void)count;
    py_release(&exit_callback); // so that it is not unregistered while it runs
    before_rival(true);
    py.Py_IncRef(PY_NONE);
    return PY_NONE;
}

static struct python_method **definition_of(const struct watched *one)
{
    return &FIELD(struct python_method *, one->function, PYTHON_CFUNCTION_DEFINITION);
}

bool profiler_watch(void (*before)(bool exiting))
{
    static struct python_method on_exit = {"gputap", before_exit, PYTHON_METH_FASTCALL, NULL};
    before_rival = before;
    EACH_WATCHED (one) {
        py_object *function = planned(one->name);
        if (function == PY_NONE)
            continue;
        if (py_type(function) != py.PyCFunction_Type)
            return false;
        one->function = function;
        one->real = *definition_of(one);
        one->ours = *one->real;
        one->ours.function = one->replacement;
        *definition_of(one) = &one->ours;
    }
    exit_callback = py.PyCFunction_NewEx(&on_exit, NULL, NULL);
    return py_done(exit_callback ? py.PyObject_CallFunction(planned("at_exit"), "O", exit_callback)
                                 : NULL);
}

void profiler_forget(void)
{
    EACH_WATCHED (one) {
        if (one->function)
            *definition_of(one) = one->real;
        one->function = NULL;
    }
    if (exit_callback)
        py_done(py.PyObject_CallFunction(planned("not_at_exit"), "O", exit_callback));
    py_release(&exit_callback);
    py_release(&plan);
}

bool profiler_is_taken(void)
{
    py_thread *thread = py.PyEval_SaveThread();
    bool running = kineto_state().running;
    py.PyEval_RestoreThread(thread);
    return running || py_take_integer(py.PyObject_CallFunction(planned("_profiler_enabled"), NULL));
}

bool profiler_in_backward(void)
{
    return py_take_integer(py.PyObject_CallFunction(planned("graph_task"), NULL)) >= 0;
}

static bool call_with_config(const char *name)
{
    return py_done(
        py.PyObject_CallFunction(planned(name), "OO", planned("config"), planned("activities")));
}

bool profiler_start(void)
{
    return call_with_config("_prepare_profiler") && call_with_config("_enable_profiler");
}

static bool save(py_object *result, int fd)
{
    // Kineto writes to the path with ".tmp" added, and renames that. A NUL hides the suffix.
    char path[32];
    int length = snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    PY_OWNED *bytes = py.PyBytes_FromStringAndSize(path, length + 1);
    return py_done(bytes ? py.PyObject_CallMethod(result, "save", "O", bytes) : NULL);
}

bool profiler_disable(int fd)
{
    py_object *result = py.PyObject_CallFunction(planned("_disable_profiler"), NULL);
    bool saved = result && (fd < 0 || save(result, fd));
    py_done(result);
    malloc_trim(0); // else the process keeps the memory of all those small objects
    return saved;
}

void profiler_cancel(void)
{
    // Preparing would cancel it too, but older torch raises then.
    if (call_with_config("_enable_profiler"))
        profiler_disable(-1);
}

void profiler_abandon(void)
{
    void *state = pop_state ? pop_state(false).words[0] : NULL;
    if (state && remove_callback)
        remove_callback(state);
}

void profiler_drop_in_child(void)
{
    // The state is leaked: freeing it would call into a tracer whose threads are gone.
    if (pop_state && !pop_state(true).words[0])
        pop_state(false);
}
