// Being NVTX's tool, as under a launch. Each library then hands over its slots at its first call.
#pragma once

#include <stdbool.h>

#include "abi/nvtx.h"

/** Whether the process started with NVTX_INJECTION64_PATH naming this probe. */
bool injection_is_ours(void);

/** Whether a library has handed over its slots. They stay filled for good. */
bool injection_has_happened(void);

int InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id));
