#include "probe/python/handover.h"

#include "probe/imports.h"
#include "probe/probe.h"

#define MAX_UNFINISHED 4096
#define SEARCH_INTERVAL 200000000

/** A frame that is inside a built-in. Its return goes unheard once the hooks are out. */
struct unfinished_call {
    py_frame *frame;
    int32_t offset;
};

static struct unfinished_call unfinished[MAX_UNFINISHED];
static size_t unfinished_count;

static py_object *setprofile;
static struct python_method *real_setprofile, announcing_setprofile;

static struct python_method **definition_of(py_object *function)
{
    return &FIELD(struct python_method *, function, PYTHON_CFUNCTION_DEFINITION);
}

static py_object *announce_and_set_profile(py_object *module, py_object *function)
{
    *definition_of(setprofile) = real_setprofile;
    if (function != PY_NONE)
        py_done(
            py.PyObject_CallFunction(function, "OsO", py.PyEval_GetFrame(), "c_call", setprofile));
    py_object *(*set_profile)(py_object *, py_object *) = real_setprofile->function;
    return set_profile(module, function);
}

void handover_c_call(py_object *builtin, py_frame *caller)
{
    if (unfinished_count < MAX_UNFINISHED)
        unfinished[unfinished_count++] = (struct unfinished_call){caller, frame_offset(caller)};
    if (builtin == setprofile)
        *definition_of(setprofile) = &announcing_setprofile;
}

/** Forgets the frame's call. Returns whether the frame is still in it. */
static bool take_call(py_frame *frame)
{
    for (size_t i = unfinished_count; i--;) {
        if (unfinished[i].frame == frame) {
            int32_t offset = unfinished[i].offset;
            unfinished[i] = unfinished[--unfinished_count];
            return offset == frame_offset(frame);
        }
    }
    return false;
}

void handover_c_return(py_object *builtin, py_frame *caller)
{
    take_call(caller);
    if (builtin == setprofile)
        *definition_of(setprofile) = real_setprofile;
}

static void forget_finished_calls(void)
{
    static struct unfinished_call kept[MAX_UNFINISHED];
    size_t count = 0;
    EACH_THREAD (thread)
        for (py_frame *frame = frame_or_caller(frame_on_top(thread)); frame && unfinished_count;
             frame = frame_caller(frame))
            if (take_call(frame))
                kept[count++] = (struct unfinished_call){frame, frame_offset(frame)};
    memcpy(unfinished, kept, count * sizeof(*kept));
    unfinished_count = count;
}

void handover_begin(void)
{
    forget_finished_calls();
    py_object *function = setprofile ? NULL : py.PySys_GetObject("setprofile");
    if (!function || py_type(function) != py.PyCFunction_Type ||
        (*definition_of(function))->flags != PYTHON_METH_O)
        return;
    py.Py_IncRef(function);
    setprofile = function;
    real_setprofile = *definition_of(function);
    announcing_setprofile = *real_setprofile;
    announcing_setprofile.function = announce_and_set_profile;
}

static py_object *do_nothing(py_object *self, py_object *argument)
{
    (void)self;
    py.Py_IncRef(argument);
    return argument;
}

// torch calls this once for each thread, with that thread's state swapped in.
static void torch_sets_profile(py_profiler *profiler, py_object *context)
{
    // The built-ins themselves may be gone, and keeping them would keep their objects alive.
    static struct python_method stand_in = {"call_under_way", do_nothing, PYTHON_METH_O, NULL};
    py.PyEval_SetProfile(profiler, context);
    py_frame *frame = profiler ? frame_or_caller(frame_on_top(py.PyThreadState_Get())) : NULL;
    for (; frame && unfinished_count; frame = frame_caller(frame)) {
        PY_OWNED *builtin = take_call(frame) ? py.PyCFunction_NewEx(&stand_in, NULL, NULL) : NULL;
        if (builtin)
            profiler(context, py.PyEval_GetFrame(), PYTHON_TRACE_C_CALL, builtin);
    }
}

void handover_watch_torch(void)
{
    static const struct import_redirect redirect = {"PyEval_SetProfile", torch_sets_profile};
    static struct import_patches patches;
    static int64_t next_search;
    if (patches.library_count || !probe_is_due(&next_search, SEARCH_INTERVAL))
        return;
    imports_redirect(&patches, "libshm.", &redirect, 1); // only libtorch_python links to it
}
