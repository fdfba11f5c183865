// Hash tables of growing size. A bucket that has been full sends a search on to the next table, so
// that a job with few blocks touches little memory, and most frees read one cache line.
#include "probe/heap/blocks.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define TABLE_COUNT 4
#define BITS_OF(table) (11 + 3 * (table))
#define FIRST_BUCKET(table) ((((size_t)1 << BITS_OF(table)) - ((size_t)1 << BITS_OF(0))) / 7)
#define BUCKET_COUNT FIRST_BUCKET(TABLE_COUNT)
#define WAYS 7
#define CROWD 200000

// Keys that are no address.
enum {
    UNUSED,
    HELD,
    POSTPONED,
};

struct bucket {
    _Atomic uintptr_t keys[WAYS];
    _Atomic uintptr_t has_overflowed;
};

static struct tables {
    struct bucket buckets[BUCKET_COUNT];
    struct block blocks[BUCKET_COUNT][WAYS];
} * tables;

static struct {
    _Alignas(64) _Atomic int64_t live, postponed;
    _Atomic unsigned last_table; // that has been used
} counts;

bool blocks_prepare(void)
{
    if (tables)
        return true;
    void *memory = mmap(NULL, sizeof(*tables), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, sizeof(*tables), MADV_NOHUGEPAGE);
    tables = memory;
    return true;
}

void blocks_clear(void)
{
    if (tables)
        madvise(tables, sizeof(*tables), MADV_DONTNEED);
    counts.live = 0;
    counts.postponed = 0;
    counts.last_table = 0;
}

static size_t bucket_of(uintptr_t address, unsigned table)
{
    uint64_t hash = address * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return FIRST_BUCKET(table) + (hash >> (64 - BITS_OF(table)));
}

static struct block_place take(size_t bucket, uintptr_t key)
{
    _Atomic uintptr_t *keys = tables->buckets[bucket].keys;
#pragma GCC unroll 7
    for (size_t way = 0; way < WAYS; way++)
        if (atomic_load_explicit(&keys[way], memory_order_relaxed) == key &&
            atomic_compare_exchange_strong(&keys[way], &(uintptr_t){key}, HELD))
            return (struct block_place){&keys[way], &tables->blocks[bucket][way]};
    return (struct block_place){0};
}

struct block_place blocks_claim(uintptr_t address)
{
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        size_t bucket = bucket_of(address, table);
        struct block_place place = take(bucket, UNUSED);
        if (!place.key) {
            tables->buckets[bucket].has_overflowed = true;
            continue;
        }
        counts.live++;
        for (unsigned last = counts.last_table; last < table;)
            atomic_compare_exchange_weak(&counts.last_table, &last, table);
        return place;
    }
    return (struct block_place){0};
}

struct block_place blocks_withdraw(uintptr_t address)
{
    for (unsigned table = 0; address > POSTPONED && table < TABLE_COUNT; table++) {
        size_t bucket = bucket_of(address, table);
        struct block_place place = take(bucket, address);
        if (place.key ||
            !atomic_load_explicit(&tables->buckets[bucket].has_overflowed, memory_order_relaxed))
            return place;
    }
    return (struct block_place){0};
}

void blocks_publish(struct block_place place, uintptr_t address)
{
    atomic_store_explicit(place.key, address, memory_order_release);
}

void blocks_release(struct block_place place)
{
    blocks_publish(place, UNUSED);
    counts.live--;
}

void blocks_postpone(struct block_place place)
{
    blocks_publish(place, POSTPONED);
    counts.postponed++;
}

bool blocks_record_postponed(bool (*record)(const struct block *block))
{
    for (size_t bucket = 0; counts.postponed > 0 && bucket < FIRST_BUCKET(counts.last_table + 1);
         bucket++) {
        for (struct block_place place; (place = take(bucket, POSTPONED)).key;) {
            counts.postponed--;
            if (!record(place.block)) {
                blocks_postpone(place);
                return false;
            }
            blocks_release(place);
        }
    }
    return counts.postponed <= 0;
}

bool blocks_are_crowded(void)
{
    return counts.live > CROWD;
}
