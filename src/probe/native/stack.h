// Taking a thread's native and Python stack inside the job, from unwind tables. It takes no lock
// and allocates nothing, so it is safe inside an allocator or a signal handler. errno is kept.
#pragma once

#include "probe/native/thread.h"

/**
 * The calling thread's stack from `origin` outwards, between native_thread_enter and _leave. Equal
 * stacks get equal ids. A part is 0 if there is none, or no room for it.
 */
struct wire_stack native_stack_take(struct native_thread *own, struct native_origin origin);

/** The same with only the innermost native frames under Python, where whole ones seldom recur. */
struct wire_stack native_stack_take_brief(struct native_thread *own, struct native_origin origin);

/** The stack of another thread, which may move on meanwhile: the caller checks that it did not. */
struct wire_stack native_stack_take_other(struct native_thread *own, struct native_origin origin,
                                          struct py_thread *python, bool *is_worth_retrying);

/** Whether this capture has run out of room for new stacks. */
bool native_stacks_are_full(void);
