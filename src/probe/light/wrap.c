#include "probe/light/wrap.h"

#include "probe/light/light.h"
#include "probe/light/updates.h"

#define MAX_THREADS_INSIDE 64

static py_vectorcall *plain_call;
static py_object *function_type;
static const void *_Atomic only_function;

// Under the GIL. Only a thread's outermost call counts: those inside it are part of it.
static py_thread *threads_inside[MAX_THREADS_INSIDE];

static void set_call(py_object *function, py_vectorcall *call)
{
    // From 3.12 on this also undoes the callers' shortcuts.
    if (py.PyFunction_SetVectorcall)
        py.PyFunction_SetVectorcall(function, call);
    else
        *py_call_slot(function) = call;
}

static py_thread **enter(void)
{
    py_thread *thread = py.PyThreadState_Get(), **place = NULL;
    for (py_thread **inside = threads_inside; inside < threads_inside + MAX_THREADS_INSIDE;
         inside++)
        if (*inside == thread)
            return NULL;
        else if (!*inside)
            place = inside;
    if (place)
        *place = thread;
    return place;
}

static py_object *timed_call(enum wire_light_kind kind, py_object *function, py_object *const *args,
                             size_t count, py_object *keywords)
{
    const void *only = only_function;
    bool is_wanted = light_is_on() && (!only || only == function);
    if (!is_wanted)
        set_call(function, plain_call);
    py_thread **place = is_wanted ? enter() : NULL;
    if (!place)
        return plain_call(function, args, count, keywords);

    const py_object *self = count & ~PYTHON_VECTORCALL_FLAG ? args[0] : NULL;
    int64_t start = wire_now();
    py_object *result = plain_call(function, args, count, keywords);
    *place = NULL;
    if (light_is_on() && kind == WIRE_LIGHT_UPDATE)
        updates_mark_call(self);
    else if (light_is_on())
        light_mark(kind, start, 0);
    return result;
}

#define TIMED_CALL(name, kind)                                                                     \
    static py_object *name(py_object *function, py_object *const *args, size_t count,              \
                           py_object *keywords)                                                    \
    {                                                                                              \
        return timed_call(kind, function, args, count, keywords);                                  \
    }

TIMED_CALL(timed_update, WIRE_LIGHT_UPDATE)
TIMED_CALL(timed_step, WIRE_LIGHT_ENTRY)
TIMED_CALL(timed_first_half, WIRE_LIGHT_ENTRY_FIRST)
TIMED_CALL(timed_second_half, WIRE_LIGHT_ENTRY_SECOND)

static py_vectorcall *const timed_calls[] = {
    [WIRE_LIGHT_UPDATE] = timed_update,
    [WIRE_LIGHT_ENTRY] = timed_step,
    [WIRE_LIGHT_ENTRY_FIRST] = timed_first_half,
    [WIRE_LIGHT_ENTRY_SECOND] = timed_second_half,
};

bool wrap_prepare(py_object *model)
{
    if (model && !plain_call) {
        function_type = py_type(model);
        plain_call = *py_call_slot(model);
    }
    return plain_call;
}

static bool is_free(py_object *function)
{
    py_vectorcall *call = *py_call_slot(function);
    for (size_t kind = 0; kind < sizeof(timed_calls) / sizeof(*timed_calls); kind++)
        if (call == timed_calls[kind])
            return true;
    return call == plain_call;
}

bool wrap_function(py_object *function, enum wire_light_kind kind)
{
    if (py_type(function) != function_type || !is_free(function))
        return false;
    PY_OWNED *code = py_attribute(function, "__code__");
    if (!code || FIELD(int, code, py.layout.code_flags) & PYTHON_CODE_SUSPENDS)
        return false;
    if (*py_call_slot(function) != timed_calls[kind])
        set_call(function, timed_calls[kind]);
    return true;
}

void wrap_want_only(const void *function)
{
    only_function = function;
}
