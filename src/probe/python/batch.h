// The size of an inference step's batch, from the engine's own description of it. Needs the GIL.
#pragma once

#include "probe/python/api.h"

// Each writes a mark, if the object is what it should be. They accept NULL.
void batch_of_vllm(py_object *scheduler_output);
void batch_of_sglang(py_object *schedule_batch);
