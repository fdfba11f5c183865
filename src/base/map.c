#include "base/map.h"

#include <stdlib.h>

static size_t home_of(const struct map *map, uint64_t key)
{
    key = (key ^ key >> 32) * 0x9e3779b97f4a7c15;
    return (key ^ key >> 29) & (map->capacity - 1);
}

static struct map_entry *locate(const struct map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->entries[index].used && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

static bool grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = MAX(map->capacity * 2, 16)};
    grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].used)
            *locate(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *entry = locate(map, key);
    return entry->used ? &entry->value : NULL;
}

uint64_t *map_slot(struct map *map, uint64_t key)
{
    uint64_t *value = map_find(map, key);
    if (value)
        return value;
    if (map->count >= map->capacity / 2 && !grow(map))
        return NULL;
    struct map_entry *entry = locate(map, key);
    *entry = (struct map_entry){.key = key, .used = true};
    map->count++;
    return &entry->value;
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    uint64_t *slot = map_slot(map, key);
    if (slot)
        *slot = value;
    return slot != NULL;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = locate(map, key) - map->entries;
    // Shift back the entries that probed past the hole, so that lookups need no tombstones.
    for (size_t next = (hole + 1) & mask; map->entries[next].used; next = (next + 1) & mask) {
        size_t home = home_of(map, map->entries[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].used = false;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
