// torch keeps the addresses of cudaProfilerStart and cudaProfilerStop from its import on, so its
// calls pass no import. They are heard in its built-in functions instead, on ROCm too.
#pragma once

#include <stdbool.h>

/** Whether the capture waits for these calls, and they are not hooked. */
bool torch_binding_is_due(void);

/** Does nothing until torch is imported. Needs the GIL. */
void torch_binding_hook(void);

void torch_binding_unhook(void);
