// PLACEHOLDER
#include "probe/range/range.h"

static void nothing(void)
{
}

const struct probe_hooks range_hooks = {.tick = nothing, .stop = nothing};
