// The functions that take the place of NVTX's own, which do nothing where there is no tool.
#pragma once

#include "abi/nvtx.h"

struct nvtx_callback {
    const char *name;
    enum nvtx_module module;
    unsigned slot;
    void *function;
};

#define NVTX_CALLBACK_COUNT 20

extern const struct nvtx_callback nvtx_callbacks[NVTX_CALLBACK_COUNT];

/** NULL if this release of NVTX has no such slot. */
void **nvtx_slot(const struct nvtx_callbacks *table, enum nvtx_module module, unsigned slot);
