#include "probe/python/api.h"

#include <dlfcn.h>
#include <stdio.h>

#include "probe/library.h"

struct python_api py;

static int minor_of(const char *version)
{
    int minor = 0;
    if (strncmp(version, "3.", 2) == 0)
        for (const char *digit = version + 2; *digit >= '0' && *digit <= '9'; digit++)
            minor = minor * 10 + *digit - '0';
    return minor;
}

enum python_presence python_find(char version[32], const char **problem)
{
    // A static interpreter exports its API from the program; an embedded one may hide it.
    void *library = library_find("libpython");
    if (!library)
        library = RTLD_DEFAULT;
    const char *(*get_version)(void) = dlsym(library, "Py_GetVersion");
    if (!get_version)
        return PYTHON_ABSENT;
    const char *full = get_version();
    snprintf(version, 32, "%.*s", (int)strcspn(full, " "), full);

#define FUNCTION_SYMBOL(result, name, parameters) {#name, &py.name},
#define OBJECT_SYMBOL(name) {#name, &py.name},
    const struct library_symbol symbols[] = {PYTHON_FUNCTIONS(FUNCTION_SYMBOL)
                                                 PYTHON_OBJECTS(OBJECT_SYMBOL)};
    const struct python_layout *layout = python_layout_of(minor_of(version));
    py.PyThreadState_EnterTracing = dlsym(library, "PyThreadState_EnterTracing");
    py.PyThreadState_LeaveTracing = dlsym(library, "PyThreadState_LeaveTracing");
    py.PyFunction_SetVectorcall = dlsym(library, "PyFunction_SetVectorcall");
    py.running_thread = dlsym(library, "PyThreadState_GetUnchecked")
                            ?: dlsym(library, "_PyThreadState_UncheckedGet");
    if (!layout)
        *problem = "is not supported";
    else if (dlsym(library, "_Py_DecRefShared"))
        *problem = "is a free-threaded build";
    else if (dlsym(library, "_Py_ForgetReference") && layout->minor < 13)
        *problem = "is built with Py_TRACE_REFS";
    else if (library_resolve(library, symbols, sizeof(symbols) / sizeof(*symbols)) ||
             (layout->minor >= 11 &&
              !(py.PyThreadState_EnterTracing && py.PyThreadState_LeaveTracing)))
        *problem = "does not export CPython's API";
    else {
        py.layout = *layout;
        return PYTHON_FOUND;
    }
    return PYTHON_UNSUPPORTED;
}

const char *py_text(py_object *object)
{
    if (!py_is(object, PYTHON_TYPE_IS_TEXT))
        return "";
    const char *text = py.PyUnicode_AsUTF8(object);
    if (!text)
        py.PyErr_Clear();
    return text ? text : "(not UTF-8)";
}

py_object *py_attribute(py_object *object, const char *name)
{
    py_object *value = object ? py.PyObject_GetAttrString(object, name) : NULL;
    if (!value)
        py.PyErr_Clear();
    return value;
}

bool py_done(py_object *result)
{
    if (!result)
        py.PyErr_Clear();
    py.Py_DecRef(result);
    return result != NULL;
}

long py_take_integer(py_object *result)
{
    long value = result ? py.PyLong_AsLong(result) : -1;
    if (value == -1)
        py.PyErr_Clear();
    py.Py_DecRef(result);
    return value;
}
