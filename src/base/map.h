// A hash map from 64-bit keys to 64-bit values. A zeroed map is empty.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/macros.h"

struct map_entry {
    uint64_t key, value;
    bool used;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/** NULL if absent. The pointer lasts until the map changes. */
uint64_t *map_find(const struct map *map, uint64_t key);

/** Like map_find, but adds an absent key with the value 0. NULL when out of memory. */
MUST_USE uint64_t *map_slot(struct map *map, uint64_t key);

/** False when out of memory. */
MUST_USE bool map_put(struct map *map, uint64_t key, uint64_t value);

void map_remove(struct map *map, uint64_t key);

/** Leaves an empty map. */
void map_free(struct map *map);

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/** `SCOPED(map) struct map seen = {0};` */
static inline void scoped_map(struct map *map)
{
    map_free(map);
}
