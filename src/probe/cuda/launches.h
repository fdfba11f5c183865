// A burst's records of who launched what, written on the launching threads.
#pragma once

#include <stdbool.h>

/**
 * Starts writing. Without the subscription there are no callbacks, and launchers are sighted
 * whenever CUPTI reads its clock. On failure it reports why.
 */
bool launches_begin(void);

void launches_end(void);

/** For CUPTI's clock, which each call reads on its own thread. Does nothing outside a burst. */
void launches_sight(void);
