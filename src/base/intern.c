#include "base/intern.h"

#include <xxhash.h>

uint32_t intern(struct interner *interner, const void *data, size_t size, bool *added)
{
    XXH128_hash_t hash = XXH3_128bits(data, size);
    uint32_t check = hash.high64;
    *added = false;
    for (uint64_t key = hash.low64;; key++) {
        uint64_t *slot = map_slot(&interner->ids, key);
        if (!slot)
            return 0;
        if (!*slot) {
            *slot = map_pair(check, interner->ids.count);
            *added = true;
        }
        if (*slot >> 32 == check)
            return (uint32_t)*slot;
    }
}

uint32_t interner_find(const struct interner *interner, const void *data, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(data, size);
    const uint64_t *slot;
    for (uint64_t key = hash.low64; (slot = map_find(&interner->ids, key)); key++)
        if (*slot >> 32 == (uint32_t)hash.high64)
            return (uint32_t)*slot;
    return 0;
}
