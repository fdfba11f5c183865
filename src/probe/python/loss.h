// Reading the loss that goes into a backward pass. No operator runs, no reference to a tensor is
// kept, and nobody waits for the GPU. Everything here needs the GIL and accepts NULL.
#pragma once

#include "probe/python/api.h"

void loss_reset(void);

void loss_before_scaling(py_object *unscaled);
void loss_after_scaling(py_object *scaled);

/** Writes the backward mark. `tensors` is a tensor or a sequence of them. */
void loss_at_backward(py_object *tensors, py_object *gradients);

/** Writes the mark of a gradient norm, which is a tensor or a float. */
void loss_gradient_norm(py_object *norm);
