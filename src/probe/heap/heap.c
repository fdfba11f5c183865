// PLACEHOLDER
#include "probe/heap/heap.h"

static void nothing(void)
{
    if (probe_wants(WIRE_SOURCE_HEAP))
        probe_report_on(WIRE_SOURCE_HEAP);
}

const struct probe_hooks heap_hooks = {.tick = nothing, .stop = nothing};
