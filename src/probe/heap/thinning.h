// Which allocations are recorded. Each caller has an allowance a second for each size of block.
// Beyond it, its small blocks are picked at random, ever more seldom, and stand for the others.
// Under pressure, so are every caller's.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "probe/native/thread.h"

/** False to pass the block over. Otherwise it stands for 2 to the power of *shift. */
bool thinning_picks(struct native_origin origin, size_t size, uintptr_t *random, unsigned *shift);

void thinning_begin(uint64_t recorded_so_far);

/** From any thread, since the probe's own waits while a library's constructors allocate. */
void thinning_tend(uint64_t recorded_so_far, bool is_crowded);

bool thinning_has_sampled(void);
