// Garbage-collection pauses, through gc.callbacks.
#include "probe/python/hook.h"

static py_object *callbacks, *callback;

static py_object *on_collection(py_object *self, py_object *const *args, ssize_t count)
{
    (void)self;
    if (count == 2 && py_is(args[1], PYTHON_TYPE_IS_DICT) && calls_active()) {
        py_object *generation = py.PyDict_GetItemString(args[1], "generation");
        py.Py_IncRef(generation);
        calls_gc(strcmp(py_text(args[0]), "start") == 0, py_take_integer(generation));
    }
    py.Py_IncRef(PY_NONE);
    return PY_NONE;
}

void gc_hook_install(void)
{
    static struct python_method method = {"gputap", on_collection, PYTHON_METH_FASTCALL, NULL};
    PY_OWNED *gc = py.PyImport_ImportModule("gc");
    callbacks = py_attribute(gc, "callbacks");
    callback = py.PyCFunction_NewEx(&method, NULL, NULL);
    py_done(callbacks ? py.PyObject_CallMethod(callbacks, "append", "O", callback) : NULL);
}

void gc_hook_remove(void)
{
    py_done(callbacks ? py.PyObject_CallMethod(callbacks, "remove", "O", callback) : NULL);
    py_release(&callbacks);
    py_release(&callback);
}
