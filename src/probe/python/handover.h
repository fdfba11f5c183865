// CPython reports a built-in's return to whichever profile function is set by then, but only if the
// call began under a hook. So because of ours, a profiler that the job starts would hear returns
// without calls, on which torch 2.1's raises an exception. This supplies the calls.
#pragma once

#include "probe/python/frames.h"

/** Call every so often, without the GIL. It outlasts the capture, as a blocked call may. */
void handover_watch_torch(void);

// The rest need the GIL.

/** Before the hooks go in. */
void handover_begin(void);

/** For every call of a built-in that a hook hears of, recorded or not. */
void handover_c_call(py_object *builtin, py_frame *caller);
void handover_c_return(py_object *builtin, py_frame *caller);
