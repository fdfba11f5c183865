// Where to look in the probe's hash tables, which never grow and never delete a single key.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define NEAR_SLOTS 1024
#define NEAR_ATTEMPTS 3

/**
 * The first attempts fall in one corner of the table. A training loop's few hundred keys then share
 * a few pages; spread over all of it, each lookup would miss the TLB. `slot_count` is a power of 2.
 */
static inline size_t slot_for(uint64_t hash, size_t attempt, size_t slot_count)
{
    if (attempt < NEAR_ATTEMPTS)
        return (hash + attempt) % NEAR_SLOTS;
    // Long strides lead out of the corner, which fills up first. Odd ones reach every slot.
    return (hash + attempt * (hash / NEAR_SLOTS | 1)) % slot_count;
}

static inline uint64_t slots_hash_text(const char *text, size_t size)
{
    uint64_t hash = size, word = 0;
    if (size < sizeof(word)) {
        for (size_t i = 0; i < size; i++)
            word = word << 8 | (unsigned char)text[i];
    } else {
        for (size_t i = 0; i + sizeof(word) < size; i += sizeof(word)) {
            memcpy(&word, text + i, sizeof(word));
            hash = (hash ^ word) * 0x9e3779b97f4a7c15;
            hash ^= hash >> 32;
        }
        memcpy(&word, text + size - sizeof(word), sizeof(word));
    }
    hash = (hash ^ word) * 0xbf58476d1ce4e5b9;
    // The last characters have reached only the top bits so far, and slots go by the lowest.
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}
