#include "probe/light/search.h"

#include <stdio.h>

#include "probe/light/wrap.h"
#include "probe/python/python.h"
#include "probe/python/script.h"
#include "probe/python/survey.h"
#include "probe/python/threads.h"
#include "wire/steps.h"

static const char direct_calls_missed[] =
    "Python 3.11 gives no cheap way to see a function's calls, except those made through a "
    "decorator or with *args; use another version of Python, or 'gputap attach'";

static _Atomic enum {
    IDLE,
    RUNNING,
    ENDED
} state;
// These belong to the search while it is running.
static char requested[sizeof(probe_shared->light.step_entry)];
static struct search_result found;

static void set_problem(const char *problem)
{
    snprintf(found.problem, sizeof(found.problem), "%s", problem);
}

static void wrap_requested(py_object *script)
{
    PY_OWNED *function = script_ask(script, "find_function", requested);
    if (!function || py_is(function, PYTHON_TYPE_IS_TEXT))
        return survey_explain_entry(requested, function, found.problem);
    wrap_want_only(function);
    found.has_wrapped = wrap_function(function, WIRE_LIGHT_ENTRY);
    if (!found.has_wrapped)
        set_problem("the step entry is a coroutine, a generator or compiled code, whose calls a "
                    "watch cannot time; name a plain function with --step-entry");
    else if (wrap_misses_direct_calls())
        set_problem(direct_calls_missed);
}

/** Takes a list, or NULL. */
static bool wrap_all(py_object *functions, enum wire_light_kind kind)
{
    bool any = false;
    for (ssize_t i = 0; functions && i < py_size(functions); i++)
        any |= wrap_function(py.PyList_GetItem(functions, i), kind);
    py.Py_DecRef(functions);
    found.has_wrapped |= any;
    return any;
}

static void wrap_known(py_object *script)
{
    wrap_all(script_ask(script, "update_functions", NULL), WIRE_LIGHT_UPDATE);
    for (const struct role *role = NULL; (role = roles_next_entry(role));) {
        char place[256];
        snprintf(place, sizeof(place), "%s:%s", role->file, role->function);
        enum wire_light_kind kind = role->flags == WIRE_ENTRY_MAY_CONTINUE ? WIRE_LIGHT_ENTRY_FIRST
                                    : role->flags == WIRE_ENTRY_CONTINUES  ? WIRE_LIGHT_ENTRY_SECOND
                                                                           : WIRE_LIGHT_ENTRY;
        if (wrap_all(script_ask(script, "find_methods", place), kind) && wrap_misses_direct_calls())
            set_problem(direct_calls_missed);
    }
}

static void look(void)
{
    py_object *script = survey_open();
    if (!script || !wrap_prepare(py.PyDict_GetItemString(script, "find_function")))
        set_problem("the job would not run gputap's search for its steps; if it has an audit hook, "
                    "let that allow it");
    else if (*requested)
        wrap_requested(script);
    else
        wrap_known(script);
    script_close(script);
}

static void *run(void *unused)
{
    pthread_setname_np(pthread_self(), "gputap-python");
    // Once the interpreter is shutting down, it is left alone for good.
    if (!py.Py_IsInitialized())
        return unused;
    int previous_state = py.PyGILState_Ensure();
    // From 3.12 on, the job's profilers would see this thread too.
    thread_hide_own(true);
    look();
    snprintf(probe_shared->light.problem, sizeof(probe_shared->light.problem), "%s", found.problem);
    thread_hide_own(false);
    py.PyGILState_Release(previous_state);
    state = ENDED;
    return unused;
}

bool search_begin(const char *step_entry)
{
    if (state == RUNNING || !python_is_ready())
        return false;
    snprintf(requested, sizeof(requested), "%s", step_entry);
    found = (struct search_result){0};
    state = RUNNING;
    if (probe_spawn(run))
        return true;
    state = IDLE;
    return false;
}

void search_in_child(void)
{
    state = IDLE;
}

bool search_is_running(void)
{
    return state == RUNNING;
}

bool search_take_result(struct search_result *result)
{
    if (state != ENDED)
        return false;
    *result = found;
    state = IDLE;
    return true;
}
