// A job's end of the shared memory, for programs that answer a recorder as a probe does.
#pragma once

#include <stdbool.h>

#include "wire/shared.h"

extern struct wire_shared *shared;
extern int shared_file;
extern uint32_t capture; // 0 between captures

void share_memory(void);

/** Answers a request for a new capture, or for none. False if there is no new request. */
bool follow_capture(void);

/** Goes to the phase that was asked for, and shows that the probe lives. */
void follow_phase(void);

/** Hands over a sealed block. False if the one at that index is yet to be read. */
bool send_block(uint32_t index, uint32_t stream, uint32_t sequence, uint32_t tid,
                const void *records, size_t size);

/** Returns its id in the dictionary. */
uint32_t add_entry(const void *bytes, uint32_t size);
