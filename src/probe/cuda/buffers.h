// The buffers that CUPTI fills. Its two callbacks run on any thread, under its locks, and only move
// a buffer from one state to the next; the rest is called by one thread at a time.
#pragma once

#include <stdbool.h>

#include "abi/cupti.h"

#define BUFFER_SIZE (256 << 10) // small, since a buffer is held until all its kernels have run
#define BUFFER_BUDGET 80
#define BUFFER_LIMIT 1024

struct buffer {
    uint8_t *bytes;
    size_t used;
    uint64_t loan; // counts the buffers that were lent before it
};

cupti_buffer_request buffers_lend;
cupti_buffer_return buffers_take_back;

/** CUPTI before 12.9 can crash when it is refused a buffer. False when out of memory. */
bool buffers_open(bool may_refuse);

/** Discards what has come back, and returns the memory to the system. */
void buffers_close(void);

/** Lists the buffers that have come back, oldest first. Each must then be recycled. */
size_t buffers_collect(struct buffer filled[BUFFER_LIMIT]);

void buffers_recycle(const struct buffer *buffer);

/** How many loans have been made. */
uint64_t buffers_loans(void);

/** Whether CUPTI still holds one of the first `loans` buffers. */
bool buffers_outstanding(uint64_t loans);

/** Whether a CUPTI that cannot be refused has taken more than the budget. */
bool buffers_overdrawn(void);
