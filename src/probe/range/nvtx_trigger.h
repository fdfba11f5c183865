// Which NVTX calls begin and end a capture range. Either text may be NULL.
#pragma once

#include "wire/nvtx.h"

/** Reads the name that the capture asks for. */
void nvtx_trigger_reset(void);

/** Before a push or a start is recorded. `range` is a start's id. */
void nvtx_trigger_opens(enum wire_nvtx_type type, const char *domain, const char *message,
                        uint64_t range);

/** After a pop or an end is recorded. */
void nvtx_trigger_closes(enum wire_nvtx_type type, const char *domain, uint64_t range);
