#pragma once

#include "probe/probe.h"

extern const struct probe_hooks nvtx_hooks;

/** Whether some of the job's ranges can be heard only there: see watch.h. */
bool nvtx_needs_python_hooks(void);
