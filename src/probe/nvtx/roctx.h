// ROCTx, AMD's counterpart of NVTX: a shared library, whose callers' imports are redirected.
#pragma once

#include <stdbool.h>

/** Hooks the callers that are new since the last time. False if the job has no ROCTx. */
bool roctx_hook(void);

bool roctx_is_found(void);

void roctx_unhook(void);
