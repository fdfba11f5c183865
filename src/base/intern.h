// Numbers distinct contents from 1, without keeping them: 96 bits of hash stand for each.
#pragma once

#include "base/map.h"

/** A zeroed interner is empty. */
struct interner {
    struct map ids;
};

/** The id of these bytes; *added tells whether it is new. 0 when out of memory. */
uint32_t intern(struct interner *interner, const void *data, size_t size, bool *added);

/** 0 if the bytes have no id. */
uint32_t interner_find(const struct interner *interner, const void *data, size_t size);

static inline uint32_t interner_count(const struct interner *interner)
{
    return interner->ids.count;
}

static inline void interner_free(struct interner *interner)
{
    map_free(&interner->ids);
}
