// Records allocations and frees. The calls for hooks never block, allocate or change errno.
#pragma once

#include "probe/heap/blocks.h"
#include "probe/native/thread.h"

/** An allocator's function that is under way. */
struct allocation {
    struct native_thread *thread; // NULL unless it is to be recorded
    uintptr_t earlier;            // how many the thread had finished
};

struct allocation ledger_begin(void);

/** Passes it over if a function within it has been seen, as malloc is within new. */
void ledger_allocated(struct allocation allocation, const void *address, size_t size,
                      struct native_origin origin);

/** Before a block goes back, since another thread may then get its address. */
struct block_place ledger_withdraw(const void *address);

/** Accepts a place that is none. */
void ledger_freed(struct block_place place);

// The rest is for the probe's thread.

/** False when out of memory. */
bool ledger_open(void);

/** False if some frees could not be recorded yet. */
bool ledger_tend(void);

/** Only turns the hooks off, as in a forked child. */
void ledger_abandon(void);

void ledger_close(void);
