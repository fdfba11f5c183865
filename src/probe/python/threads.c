#include "probe/python/threads.h"

#include <sched.h>
#include <stdatomic.h>

#define MAX_YIELDS 1000000

// Python 3.11 puts a thread's state on the list first and fills it in afterwards. The lock around
// that is no use here: a finalizer, and so a hook, can run while this very thread holds it.
static bool is_filled_in(py_thread *thread)
{
    if (thread == py.PyThreadState_Get())
        return true;
    return py.PyThreadState_Next(thread) && py.PyThreadState_GetID(thread) &&
           (!py.layout.thread_cframe || FIELD(void *volatile, thread, py.layout.thread_cframe));
}

py_thread *threads_newest(void)
{
    py_thread *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
    for (int yields = 0; thread && !is_filled_in(thread); yields++) {
        if (yields == MAX_YIELDS)
            return NULL;
        sched_yield();
    }
    atomic_thread_fence(memory_order_acquire);
    return thread;
}

void thread_set_profiler(py_thread *thread, py_profiler *profiler)
{
    FIELD(py_profiler *, thread, py.layout.thread_profiler) = profiler;
    if (py.layout.minor == 11) { // this pair works the flag out
        py.PyThreadState_EnterTracing(thread);
        py.PyThreadState_LeaveTracing(thread);
        return;
    }
    int *uses_tracing = py.layout.minor == 9 ? &FIELD(int, thread, PYTHON_THREAD_USE_TRACING)
                                             : FIELD(int *, thread, PYTHON_THREAD_USE_TRACING);
    *uses_tracing = profiler || FIELD(void *, thread, PYTHON_THREAD_TRACER);
}

void thread_hide_own(bool hidden)
{
    py_thread *thread = py.PyThreadState_Get();
    if (py.layout.minor < 11)
        FIELD(int, thread, PYTHON_THREAD_TRACING) += hidden ? 1 : -1;
    else if (hidden)
        py.PyThreadState_EnterTracing(thread);
    else
        py.PyThreadState_LeaveTracing(thread);
}
