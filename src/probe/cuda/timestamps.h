// From CUPTI's clock to ours.
//
// CUPTI's clock can be replaced but never put back, and it converts GPU times by interpolating
// between readings of it, which a change would spoil for the job's own profiler. So it keeps
// whichever clock that profiler expects, and we convert.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** With `cycle_counter`, makes CUPTI read the processor's counter. Returns an enum cupti_result. */
int timestamps_begin(bool cycle_counter);

/** Compares the clocks again; call before converting a batch. */
void timestamps_calibrate(void);

int64_t timestamps_convert(uint64_t timestamp);
