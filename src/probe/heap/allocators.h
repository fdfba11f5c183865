// Stand-ins for the functions of C, C++ and jemalloc that allocate and free.
#pragma once

#include "probe/native/interpose.h"

/** malloc comes first. */
extern struct interposed_set allocator_functions;
