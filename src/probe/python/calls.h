// What the interpreter's hooks report, turned into records. Everything here needs the GIL.
#pragma once

#include <stdatomic.h>

#include "probe/probe.h"
#include "probe/python/frames.h"
#include "probe/stream.h"

/** The capture that the hooks serve, or 0. */
extern _Atomic uint32_t calls_capture;

/** Hooks outlive their capture until the GIL can be had, and must do nothing meanwhile. */
static inline bool calls_active(void)
{
    return probe_capturing() && atomic_load_explicit(&calls_capture, memory_order_relaxed) ==
                                    atomic_load_explicit(&stream_capture, memory_order_relaxed);
}

/** Once the hooks are in: takes note of the frames that are already running. */
void calls_begin(uint32_t capture);

/** The hooks are out between two capture ranges; calls_begin follows. */
void calls_rest(void);

/** Writes those frames if recording has begun and no hook has done it yet. */
void calls_catch_up(void);

/** The hooks missed some of this thread's events. */
void calls_restart_thread(py_thread *thread);

/** Whether the rest of this capture can do without the calls and returns of this code. */
bool calls_can_skip(py_object *code);

// Each is about the current thread's top frame.
void calls_enter(py_frame *frame, bool resumed);
void calls_leave(py_frame *frame, bool suspended, py_object *result);
void calls_gc(bool starting, int generation);

// These two are due even while the hooks are not active. They take what names_as_builtin gave.
void calls_c_call(py_object *builtin);
void calls_c_return(py_object *builtin);
