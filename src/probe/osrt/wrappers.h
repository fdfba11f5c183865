// What stands in for libc's functions.
#pragma once

#include "probe/native/interpose.h"

/** For the probe's thread. */
struct interposed_set *wrappers_set(void);
