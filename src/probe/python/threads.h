// The interpreter's threads. Native threads join their list without the GIL, but leave it with it:
// so hold the GIL, and run no Python code, from the first of a walk to the last.
#pragma once

#include "probe/python/api.h"

/** The first of the list. */
py_thread *threads_newest(void);

#define EACH_THREAD(thread)                                                                        \
    for (py_thread *thread = threads_newest(); thread; thread = py.PyThreadState_Next(thread))

/** Up to Python 3.11. CPython's own function would run the job's audit hooks, which are Python. */
void thread_set_profiler(py_thread *thread, py_profiler *profiler);

/** While hidden, the calling thread's calls reach no hook, ours or the job's. Calls nest. */
void thread_hide_own(bool hidden);

static inline py_profiler *thread_profiler(py_thread *thread)
{
    return FIELD(py_profiler *, thread, py.layout.thread_profiler);
}
