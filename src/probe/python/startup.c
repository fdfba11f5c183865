#include "probe/python/startup.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "probe/imports.h"
#include "probe/launch/supervisor.h"
#include "probe/python/api.h"
#include "probe/python/python.h"

static void *interpreter_base;
static _Atomic bool start_is_awaited;

static py_object *after_fork(py_object *self, py_object *const *args, ssize_t count)
{
    (void)self, (void)args, (void)count;
    python_recover_from_fork();
    py.Py_IncRef(PY_NONE);
    return PY_NONE;
}

void startup_watch_forks(void)
{
    static struct python_method method = {"gputap", after_fork, PYTHON_METH_FASTCALL, NULL};
    static bool is_registered;
    if (is_registered || !supervisor_traces_forks())
        return;
    PY_OWNED *add = py_attribute(py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "posix"),
                                 "register_at_fork");
    PY_OWNED *callback = py.PyCFunction_NewEx(&method, NULL, NULL);
    PY_OWNED *none = py.PyTuple_Pack(0), *keywords = py.PyDict_New();
    is_registered = py_done(add && callback && none && keywords &&
                                    !py.PyDict_SetItemString(keywords, "after_in_child", callback)
                                ? py.PyObject_Call(add, none, keywords)
                                : NULL);
}

// A pending call: it runs between two instructions, the script's first at the latest.
static int meet_interpreter(void *unused)
{
    if (!py.Py_IsInitialized()) {
        py.Py_AddPendingCall(meet_interpreter, unused);
        return 0;
    }
    startup_watch_forks();
    python_await_hooks();
    return 0;
}

// Python asks this of its standard streams, late in its start. An audit hook would tell as much,
// but can never be taken out, and slows id() and sys._getframe().
static int on_isatty(int fd)
{
    if (start_is_awaited && fd <= STDERR_FILENO && py.PyGILState_GetThisThreadState() &&
        atomic_exchange(&start_is_awaited, false))
        py.Py_AddPendingCall(meet_interpreter, NULL);
    return isatty(fd);
}

// An extension's libraries are loaded and constructed, and none of its code has run. Wrapping
// dlopen instead would change where the loader looks for them.
static void *on_dlsym(void *library, const char *name)
{
    if (probe_capturing() && strncmp(name, "PyInit_", strlen("PyInit_")) == 0)
        probe_catch_up();
    return dlsym(library, name);
}

// From 3.12 on, os.fork warns of threads. Where it cannot read this file, it counts its own.
static FILE *on_fopen(const char *path, const char *mode)
{
    if (strcmp(path, "/proc/self/stat") != 0 || !probe_job_has_one_thread())
        return fopen(path, mode);
    errno = ENOENT;
    return NULL;
}

static bool is_interpreters(const struct import_redirect *redirect, void *const *slot)
{
    (void)redirect;
    Dl_info owner;
    return dladdr(slot, &owner) && owner.dli_fbase == interpreter_base;
}

void startup_watch(void)
{
    static const struct import_redirect redirects[] = {
        {"isatty", on_isatty},
        {"dlsym", on_dlsym},
        {"fopen", on_fopen},
        {"fopen64", on_fopen},
    };
    static struct import_patches patches = {.admits = is_interpreters};
    Dl_info interpreter;
    if (interpreter_base || !supervisor_is_known() || !dladdr(py.Py_IsInitialized, &interpreter))
        return;
    interpreter_base = interpreter.dli_fbase;
    start_is_awaited = !py.Py_IsInitialized();
    const char *name = strstr(interpreter.dli_fname, "/libpython") ? "libpython" : "";
    imports_redirect_in(&patches, name, redirects, sizeof(redirects) / sizeof(*redirects));
}
