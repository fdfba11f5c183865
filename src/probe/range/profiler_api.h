// Hearing cudaProfilerStart and cudaProfilerStop, and the driver's pair. No one way reaches every
// caller, and a call that is heard twice does no harm.
#pragma once

#include <stdbool.h>

bool profiler_api_is_wanted(void);

/** A start or a stop was called. */
void profiler_api_heard(bool starts);

/** Redirects the imports of the callers that are new since the last time. */
void profiler_api_hook(void);
void profiler_api_unhook(void);

/** Asks CUPTI for callbacks, which also come from a static runtime and through dlsym. */
void profiler_api_subscribe(void);
