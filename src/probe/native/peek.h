// Reading the job's memory at addresses that may be wrong. errno is kept.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PEEK_PAGE 4096 // the smallest there is

/** Addresses known to be readable. Zeroed, there are none. */
struct readable {
    uintptr_t from, end;
};

bool peek_widen(struct readable *known, uintptr_t address, size_t size);

/** For memory that no other thread is about to unmap. Asks the kernel about what is not known. */
static inline bool peek_can_read(struct readable *known, uintptr_t address, size_t size)
{
    return (address >= known->from && address < known->end && size <= known->end - address) ||
           peek_widen(known, address, size);
}

/** For any memory, at the price of a system call each time. */
bool peek_copy(void *out, uintptr_t address, size_t size);

/** Zeroed pages that take no memory until they are used, or NULL. */
void *pages_reserve(size_t size);
