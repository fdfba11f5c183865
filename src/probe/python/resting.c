#include "probe/python/resting.h"

#include "probe/nvtx/nvtx.h"
#include "probe/python/handover.h"
#include "probe/python/hook.h"
#include "probe/python/python.h"
#include "probe/range/range.h"

static const struct call_hook *_Atomic hook;
static _Atomic bool rests;
static bool is_changing; // the job's audit hooks run meanwhile, and may let go of the GIL

static bool may_rest(void)
{
    return !range_needs_hooks() &&
           !(range_trigger == WIRE_TRIGGER_NVTX && nvtx_needs_python_hooks());
}

static void rest(void)
{
    // In this order, a range that begins now either sees that they rest, or is seen here.
    rests = true;
    if (!may_rest()) {
        rests = false;
        return;
    }
    calls_rest();
    hook->remove();
}

static void wake(void)
{
    handover_begin();
    const char *problem = hook->install(probe_wants(WIRE_SOURCE_PYSTACK));
    if (!problem)
        calls_begin(calls_capture);
    else if (probe_wants(WIRE_SOURCE_PYSTACK))
        probe_report(WIRE_SOURCE_PYSTACK, WIRE_SOURCE_UNAVAILABLE, "%s", problem);
    rests = false;
}

bool resting_is_due(void)
{
    return hook && calls_active() && range_trigger && rests != may_rest();
}

bool resting_now(void)
{
    return rests;
}

void resting_set_hook(const struct call_hook *installed)
{
    rests = is_changing = false;
    hook = installed;
}

void resting_tend(void)
{
    if (is_changing || !resting_is_due())
        return;
    is_changing = true;
    if (rests)
        wake();
    else
        rest();
    is_changing = false;
}

static bool hooks_are_expected(void)
{
    uint32_t state = probe_shared->reply.sources[WIRE_SOURCE_PYSTACK].state;
    return (state == WIRE_SOURCE_STARTING || state == WIRE_SOURCE_ON) && py.layout.minor &&
           py.Py_IsInitialized();
}

enum python_readiness resting_end_for_range(void)
{
    py_thread *own = python_own_thread();
    bool has_gil = own && py.running_thread && py.running_thread() == own;
    if (has_gil && !py.PyErr_Occurred())
        resting_tend();
    if ((hook && calls_active() && !rests) || !hooks_are_expected())
        return PYTHON_READY;
    // Letting go of the GIL could break the code that called NVTX.
    return has_gil ? PYTHON_LATE : PYTHON_COMING;
}
