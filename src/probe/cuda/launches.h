// A burst's records of who launched what, written on the launching threads.
#pragma once

#include <stdbool.h>

/** Starts writing. On failure it reports why. */
bool launches_begin(void);

void launches_end(void);
