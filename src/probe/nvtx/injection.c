#include "probe/nvtx/injection.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "probe/nvtx/callbacks.h"
#include "probe/probe.h"

static _Atomic bool happened;

static bool is_named(void)
{
    const char *path = getenv(NVTX_TOOL_VARIABLE);
    Dl_info own;
    return path && dladdr(&happened, &own) && strcmp(path, own.dli_fname) == 0;
}

bool injection_is_ours(void)
{
    static _Atomic enum {
        UNASKED,
        OURS,
        NOT_OURS
    } answer;
    if (answer == UNASKED)
        answer = is_named() ? OURS : NOT_OURS;
    return answer == OURS || happened;
}

bool injection_has_happened(void)
{
    return happened;
}

__attribute__((visibility("default"))) int
InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id))
{
    const struct nvtx_callbacks *table = export_table(NVTX_CALLBACKS_TABLE);
    if (!probe_start() || !table || table->size < sizeof(*table))
        return 0;
    for (size_t i = 0; i < NVTX_CALLBACK_COUNT; i++) {
        void **slot = nvtx_slot(table, nvtx_callbacks[i].module, nvtx_callbacks[i].slot);
        if (slot)
            *slot = nvtx_callbacks[i].function;
    }
    happened = true;
    // The process may be gone before the next tick.
    if (probe_capturing() && probe_wants(WIRE_SOURCE_NVTX))
        probe_report_on(WIRE_SOURCE_NVTX);
    return 1;
}
