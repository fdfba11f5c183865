// The live blocks whose allocation was recorded, by address. Nothing here locks or allocates.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/heap.h"

struct block {
    uint64_t number;
    uint64_t size : 56, shift : 8;
    struct wire_stack stack;
};

/** For the probe's thread, before the rest. False without the address space. */
bool blocks_prepare(void);

/** For the probe's thread: forgets all, and gives the memory back. */
void blocks_clear(void);

/** A place in the table, which its holder alone may use. */
struct block_place {
    _Atomic uintptr_t *key; // NULL for none
    struct block *block;
};

/** An unused place, for the block to be written to. */
struct block_place blocks_claim(uintptr_t address);

/** The place of the live block at that address, which can then no longer be found. */
struct block_place blocks_withdraw(uintptr_t address);

// Each of these gives a place up.
void blocks_publish(struct block_place place, uintptr_t address);
void blocks_release(struct block_place place);
void blocks_postpone(struct block_place place); // it is freed, but that is yet to be recorded

/** For the probe's thread: offers those, until `record` refuses one. False if any are left. */
bool blocks_record_postponed(bool (*record)(const struct block *block));

/** Whether so many are live that fewer should be recorded. */
bool blocks_are_crowded(void);
