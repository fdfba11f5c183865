// Ways to hear from the interpreter. All are C: torch.compile would trace a Python callback.
// Everything here needs the GIL.
#pragma once

#include "probe/kineto/session.h"
#include "probe/python/calls.h"

struct call_hook {
    /** NULL, or the cause and remedy. Without `builtins`, their calls need not be reported. */
    const char *(*install)(bool builtins);
    /** Every so often: takes back threads that were lost. Returns what was missed, or NULL. */
    const char *(*maintain)(void);
    void (*remove)(void);
};

extern const struct call_hook profile_hook;    // up to Python 3.11
extern const struct call_hook monitoring_hook; // from 3.12

/** Takes back the events that monitoring_hook has switched off, if any. */
void monitoring_hear_all(void);

/** False for a thread that is left to the job's own profile function. */
bool hook_follows(py_thread *thread);

void gc_hook_install(void);
void gc_hook_remove(void);

/** A hook was called outside its capture. */
void hook_idle(void);

static inline bool hook_active(void)
{
    if (atomic_load_explicit(&session_armed, memory_order_relaxed))
        session_visit();
    if (calls_active())
        return true;
    hook_idle();
    return false;
}
