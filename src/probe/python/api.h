// The parts of CPython that the probe uses, found at run time.
#pragma once

#include <stdbool.h>
#include <string.h>
#include <sys/types.h>

#include "abi/python.h"

typedef struct py_object py_object;
typedef struct py_thread py_thread; // PyThreadState
typedef struct py_interpreter py_interpreter;
typedef int py_profiler(py_object *context, py_object *frame, int event, py_object *argument);
typedef py_object *py_vectorcall(py_object *function, py_object *const *args, size_t count,
                                 py_object *keywords);

// Each is a symbol of CPython: result, name, parameters.
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(int, Py_IsInitialized, (void))                                                               \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))                                           \
    X(void, Py_IncRef, (py_object *))                                                              \
    X(void, Py_DecRef, (py_object *))                                                              \
    X(int, PyGILState_Ensure, (void))                                                              \
    X(void, PyGILState_Release, (int))                                                             \
    X(py_thread *, PyGILState_GetThisThreadState, (void))                                          \
    X(py_thread *, PyEval_SaveThread, (void))                                                      \
    X(void, PyEval_RestoreThread, (py_thread *))                                                   \
    X(py_object *, PyEval_GetBuiltins, (void))                                                     \
    X(py_object *, PyEval_GetFrame, (void))                                                        \
    X(void, PyEval_SetProfile, (py_profiler *, py_object *))                                       \
    X(py_thread *, PyThreadState_Get, (void))                                                      \
    X(py_thread *, PyThreadState_Next, (py_thread *))                                              \
    X(uint64_t, PyThreadState_GetID, (py_thread *))                                                \
    X(py_interpreter *, PyInterpreterState_Main, (void))                                           \
    X(py_thread *, PyInterpreterState_ThreadHead, (py_interpreter *))                              \
    X(int, PyCode_Addr2Line, (py_object *, int))                                                   \
    X(py_object *, PyErr_Occurred, (void))                                                         \
    X(void, PyErr_Clear, (void))                                                                   \
    X(py_object *, PyImport_ImportModule, (const char *))                                          \
    X(py_object *, PyImport_GetModuleDict, (void))                                                 \
    X(int, PySys_Audit, (const char *, const char *, ...))                                         \
    X(py_object *, PySys_GetObject, (const char *))                                                \
    X(py_object *, PyRun_StringFlags, (const char *, int, py_object *, py_object *, void *))       \
    X(py_object *, PyObject_GetAttrString, (py_object *, const char *))                            \
    X(py_object *, PyObject_GenericGetDict, (py_object *, void *))                                 \
    X(py_object *, PyObject_CallMethod, (py_object *, const char *, const char *, ...))            \
    X(py_object *, PyObject_CallFunction, (py_object *, const char *, ...))                        \
    X(py_object *, PyObject_Call, (py_object *, py_object *, py_object *))                         \
    X(int, PyObject_SetAttrString, (py_object *, const char *, py_object *))                       \
    X(py_object *, PyTuple_Pack, (ssize_t, ...))                                                   \
    X(py_object *, PyTuple_GetSlice, (py_object *, ssize_t, ssize_t))                              \
    X(py_object *, PySequence_Concat, (py_object *, py_object *))                                  \
    X(const char *, PyBytes_AsString, (py_object *))                                               \
    X(py_object *, PyObject_Str, (py_object *))                                                    \
    X(py_object *, PyCFunction_NewEx, (struct python_method *, py_object *, py_object *))          \
    X(py_object *, PyBytes_FromStringAndSize, (const char *, ssize_t))                             \
    X(py_object *, PyDict_New, (void))                                                             \
    X(void, PyDict_Clear, (py_object *))                                                           \
    X(py_object *, PyDict_GetItemString, (py_object *, const char *))                              \
    X(int, PyDict_SetItemString, (py_object *, const char *, py_object *))                         \
    X(int, PyDict_Next, (py_object *, ssize_t *, py_object **, py_object **))                      \
    X(py_object *, PyTuple_GetItem, (py_object *, ssize_t))                                        \
    X(py_object *, PyList_GetItem, (py_object *, ssize_t))                                         \
    X(ssize_t, PyObject_Size, (py_object *))                                                       \
    X(double, PyFloat_AsDouble, (py_object *))                                                     \
    X(long, PyLong_AsLong, (py_object *))                                                          \
    X(const char *, PyUnicode_AsUTF8, (py_object *))

#define PYTHON_OBJECTS(X)                                                                          \
    X(_Py_NoneStruct)                                                                              \
    X(_Py_TrueStruct)                                                                              \
    X(PyCell_Type)                                                                                 \
    X(PyCFunction_Type)                                                                            \
    X(PyCMethod_Type)                                                                              \
    X(PyCode_Type)                                                                                 \
    X(PyFloat_Type)                                                                                \
    X(PyMethod_Type)                                                                               \
    X(PyMethodDescr_Type)                                                                          \
    X(PyModule_Type)

struct python_api {
    struct python_layout layout;
#define DECLARE_PYTHON_FUNCTION(result, name, parameters) result(*name) parameters;
    PYTHON_FUNCTIONS(DECLARE_PYTHON_FUNCTION)
#define DECLARE_OBJECT(name) py_object *name;
    PYTHON_OBJECTS(DECLARE_OBJECT)
    void (*PyThreadState_EnterTracing)(py_thread *),
        (*PyThreadState_LeaveTracing)(py_thread *);                 // 3.11
    void (*PyFunction_SetVectorcall)(py_object *, py_vectorcall *); // 3.12
    py_thread *(*running_thread)(void); // or NULL; before 3.12, whichever has the GIL
};

extern struct python_api py;

enum python_presence {
    PYTHON_ABSENT,
    PYTHON_UNSUPPORTED,
    PYTHON_FOUND,
};

/** Fills `py`. Sets `version`, and `problem` if it is unsupported. */
enum python_presence python_find(char version[32], const char **problem);

/** The field at a byte offset of an object. */
#define FIELD(type, object, offset) (*(type *)((char *)(object) + (offset)))

#define PY_NONE (py._Py_NoneStruct)

static inline py_object *py_type(py_object *object)
{
    return FIELD(py_object *, object, PYTHON_OBJECT_TYPE);
}

static inline bool py_is(py_object *object, unsigned long type_flag)
{
    return object && FIELD(unsigned long, py_type(object), PYTHON_TYPE_FLAGS) & type_flag;
}

static inline ssize_t py_size(py_object *object)
{
    return FIELD(ssize_t, object, PYTHON_OBJECT_SIZE);
}

/** Where an object whose type has vectorcall keeps the function that runs its calls. */
static inline py_vectorcall **py_call_slot(py_object *callable)
{
    return &FIELD(py_vectorcall *, callable,
                  FIELD(ssize_t, py_type(callable), PYTHON_TYPE_VECTORCALL_OFFSET));
}

/** Without its module. */
static inline const char *py_type_name(py_object *type)
{
    const char *name = FIELD(const char *, type, PYTHON_TYPE_NAME), *dot = strrchr(name, '.');
    return dot ? dot + 1 : name;
}

// These need the GIL, accept NULL, and never leave an exception set.

/** "" for what is not a string. */
const char *py_text(py_object *object);

/** A new reference, or NULL. */
py_object *py_attribute(py_object *object, const char *name);

/** Takes the result of a call: clears its exception, or releases it. True if the call worked. */
bool py_done(py_object *result);

/** Takes the result of a call, as an integer; -1 if it failed. */
long py_take_integer(py_object *result);

static inline void py_release(py_object **object)
{
    py.Py_DecRef(*object);
    *object = NULL;
}

/** A reference that is released at scope exit. */
#define PY_OWNED __attribute__((cleanup(py_release))) py_object
