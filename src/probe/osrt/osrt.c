// PLACEHOLDER
#include "probe/osrt/osrt.h"

static void nothing(void)
{
    if (probe_wants(WIRE_SOURCE_OSRT))
        probe_report_on(WIRE_SOURCE_OSRT);
}

const struct probe_hooks osrt_hooks = {.tick = nothing, .stop = nothing};
