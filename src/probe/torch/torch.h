#pragma once

#include "probe/probe.h"
#include "probe/torch/api.h"

/** The `torch` source, and the steps that the Python hooks miss. */
extern const struct probe_hooks torch_hooks;

/** Between captures: puts in, or takes out, a hook that no operator meets. */
void torch_time_updates(bool wanted);

/** The same for light mode, during captures too. Returns NULL, or why it cannot be put in. */
const char *torch_mark_updates(bool wanted);

// These three are safe on any thread, in a capture or not.

/** Looks for torch, and tests it. */
bool torch_is_observable(void);

/** `slot` holds the callback's handle, and 0 while it is out. */
void torch_add_callback(_Atomic uint64_t *slot, struct torch_callback callback);
void torch_remove_callback(_Atomic uint64_t *slot);
