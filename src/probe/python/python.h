#pragma once

#include "probe/probe.h"
#include "wire/python.h"

/** The `pystack` source, and the Python half of `steps`. */
extern const struct probe_hooks python_hooks;

/** Looks for a Python that the probe supports. Needs no GIL. */
bool python_is_found(void);

/** Whether a thread of ours may ask for the GIL. */
bool python_is_ready(void);

// These two are for a thread of the job that has the GIL, and let go of it for a while.

/** During a capture, waits within a bound for the hooks to be in. */
void python_await_hooks(void);

/** In os.fork's child: drops the parent's hooks, and awaits its own. */
void python_recover_from_fork(void);

/** The calling thread's state, or NULL. Needs no GIL. */
struct py_thread *python_own_thread(void);

/** Where the calling thread is in Python. Needs no GIL. */
struct wire_site python_current_site(void);

/** Whether its hooks are in, and of a kind that the job cannot displace. */
bool python_follows_every_thread(void);

/** Whether the Python hooks are already following an optimizer's update. */
bool python_follows_update(void);
