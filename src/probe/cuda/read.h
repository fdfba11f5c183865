// What the gpu source needs to know of cuda_read_begin.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Whether that thread was inside a recent cuda_read_begin at that time. */
bool cuda_read_was_running(uint32_t tid, int64_t time);

/** Refuses all reads from now on: CUDA does not work in a forked child. */
void cuda_read_retire(void);
