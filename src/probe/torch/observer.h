// The callbacks that torch runs around each operator and range.
#pragma once

#include "abi/torch.h"

/** Prepares for a capture. False if the job has no thread-specific key left. */
bool observer_prepare(bool wants_operators, struct torch_callback *callback);

/**
 * Whether it would only mark updates, and Python's hooks miss none. It then stays out: any observer
 * makes torch rebuild its lists of them at each node of the backward pass.
 */
bool observer_is_redundant(void);

/** A callback that only notes when updates end. */
struct torch_callback observer_of_pace(void);

/** A callback that gives updates to light mode. */
struct torch_callback observer_of_light(void);

/** Defined by the observer's owner; called when a callback runs outside a capture. */
void observer_idle(void);
