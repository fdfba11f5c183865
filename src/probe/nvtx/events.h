// Writing the user's ranges and marks, whichever interface they came by. Any thread may.
#pragma once

#include "probe/probe.h"
#include "wire/nvtx.h"

// Its imports are left alone: it would keep our functions for good, if it is being imported.
#define TORCH_BINDINGS "libtorch_python.so"

/** Whether calls may matter: one may begin a capture range. */
static inline bool nvtx_listening(void)
{
    return probe_capturing() && probe_wants(WIRE_SOURCE_NVTX);
}

/** Either text may be NULL. Does nothing unless nvtx_listening. */
void nvtx_write(enum wire_nvtx_type type, const char *domain, const char *message, uint64_t range);

void nvtx_events_in_child(void);
