// A thread's Python frames, read without the GIL.
#pragma once

#include "probe/native/thread.h"

/**
 * Its innermost wire_frame, or 0. `may_change`: the thread is another, or was interrupted while it
 * may have been changing them; then every read is a system call.
 */
uint32_t python_frames_take(struct native_scratch *scratch, struct py_thread *thread,
                            bool may_change);
