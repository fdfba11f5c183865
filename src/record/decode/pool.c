#include "record/decode/pool.h"

#include <string.h>

#include "base/map.h"
#include "record/sources.h"

#define MAX_STREAMS 1000000

#define EACH_DECODER(source)                                                                       \
    for (int source = 0; source < WIRE_SOURCE_COUNT; source++)                                     \
        if (all_sources[source].decoder)

struct pool {
    struct wire_shared *shared;
    uint32_t capture;
    struct feed *feed;
    pool_visitor *visit; // in place of the feed and the decoders
    void *context;
    bool is_finished;
    void *states[WIRE_SOURCE_COUNT];
    uint64_t rejected[WIRE_SOURCE_COUNT];
    uint8_t sources[(UINT8_MAX + 1) / WIRE_TYPES_PER_SOURCE]; // by range of record types
    struct map positions; // by stream: the sequence number that is due, and how much of it is read
    _Alignas(8) unsigned char copy[WIRE_BLOCK_SIZE];
};

struct filled_block {
    uint32_t stream, sequence, tid, index;
};

struct pool *pool_create_raw(struct wire_shared *shared, uint32_t capture, pool_visitor *visit,
                             void *context)
{
    struct pool *pool = calloc(1, sizeof(*pool));
    if (!pool)
        return NULL;
    pool->shared = shared;
    pool->capture = capture;
    pool->visit = visit;
    pool->context = context;
    return pool;
}

struct pool *pool_create(struct wire_shared *shared, uint32_t capture, struct feed *feed)
{
    struct pool *pool = pool_create_raw(shared, capture, NULL, NULL);
    if (!pool)
        return NULL;
    pool->feed = feed;
    // Types that no source has go to the first, which rejects them.
    EACH_DECODER (source) {
        pool->sources[all_sources[source].first_type / WIRE_TYPES_PER_SOURCE] = source;
        pool->states[source] = all_sources[source].decoder->create(feed);
        if (!pool->states[source]) {
            pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    EACH_DECODER (source)
        if (pool->states[source])
            all_sources[source].decoder->destroy(pool->states[source]);
    map_free(&pool->positions);
    free(pool);
}

uint64_t pool_rejected(const struct pool *pool, enum wire_source source)
{
    return pool->rejected[source];
}

struct step_log *pool_steps(struct pool *pool)
{
    return pool->states[WIRE_SOURCE_STEPS];
}

static void decode_gap(struct pool *pool, const struct wire_gap *gap, struct record_origin origin)
{
    if (!gap || gap->head.detail >= WIRE_SOURCE_COUNT)
        return;
    int64_t start = feed_time(pool->feed, gap->start);
    const struct decoder *decoder = all_sources[gap->head.detail].decoder;
    if (decoder && decoder->gap)
        decoder->gap(pool->states[gap->head.detail], origin, start);
    if (!gap->head.id) // a pause between ranges, in which nothing was lost
        return;
    feed_event(pool->feed, &(struct event){
                               .kind = EVENT_GAP,
                               .track = feed_thread_track(pool->feed, origin.tid),
                               .start = start,
                               .duration = MAX(0, feed_time(pool->feed, gap->end) - start),
                               .value = gap->head.id,
                           });
}

/** With no origin, the records are only counted as rejected. */
static void decode_copy(struct pool *pool, size_t size, const struct record_origin *origin)
{
    for (size_t offset = 0; size - offset >= sizeof(struct wire_record);) {
        const struct wire_record *record = (const struct wire_record *)(pool->copy + offset);
        enum wire_source source = pool->sources[record->type / WIRE_TYPES_PER_SOURCE];
        if (!record->size || record->size % 8 || record->size > size - offset) {
            pool->rejected[source]++;
            return;
        }
        if (origin && pool->visit)
            pool->visit(pool->context, record);
        else if (origin && record->type == WIRE_GAP)
            decode_gap(pool, RECORD_AS(wire_gap, record), *origin);
        else if (!origin ||
                 !all_sources[source].decoder->decode(pool->states[source], record, *origin))
            pool->rejected[source]++;
        offset += record->size;
    }
}

static void free_block(struct pool *pool, uint32_t index)
{
    atomic_store(&pool->shared->blocks[index].capture, 0);
    atomic_fetch_and(&pool->shared->claimed[index / 64], ~(UINT64_C(1) << index % 64));
}

// Of a stream past the limit. Until it is sealed, its thread may still write to it.
static size_t refuse_block(struct pool *pool, uint32_t index)
{
    struct wire_block *block = &pool->shared->blocks[index];
    uint32_t state = atomic_load_explicit(&block->length, memory_order_acquire);
    if (!(state & WIRE_BLOCK_SEALED) && !pool->is_finished)
        return 0;
    uint32_t length = MIN(state & ~WIRE_BLOCK_SEALED, sizeof(block->records));
    memcpy(pool->copy, block->records, length);
    free_block(pool, index);
    decode_copy(pool, length, NULL);
    return length;
}

static size_t drain_block(struct pool *pool, const struct filled_block *filled)
{
    uint64_t *position = pool->positions.count < MAX_STREAMS
                             ? map_slot(&pool->positions, filled->stream)
                             : map_find(&pool->positions, filled->stream);
    if (!position)
        return refuse_block(pool, filled->index);
    if (filled->sequence < *position >> 32) {
        free_block(pool, filled->index);
        return 0;
    }
    if (filled->sequence > *position >> 32)
        return 0;

    struct wire_block *block = &pool->shared->blocks[filled->index];
    uint32_t state = atomic_load_explicit(&block->length, memory_order_acquire);
    uint32_t done = *position;
    uint32_t length = MAX(done, MIN(state & ~WIRE_BLOCK_SEALED, sizeof(block->records)));
    memcpy(pool->copy, block->records + done, length - done);
    *position = map_pair(filled->sequence, length);
    if (state & WIRE_BLOCK_SEALED) {
        *position = map_pair(filled->sequence + 1, 0);
        free_block(pool, filled->index);
    }
    decode_copy(pool, length - done, &(struct record_origin){filled->stream, filled->tid});
    return length - done;
}

static int compare_blocks(const void *left, const void *right)
{
    const struct filled_block *a = left, *b = right;
    return COMPARE(map_pair(a->stream, a->sequence), map_pair(b->stream, b->sequence));
}

size_t pool_drain(struct pool *pool)
{
    struct filled_block filled[WIRE_BLOCK_COUNT];
    size_t count = 0;
    for (uint32_t word = 0; word < WIRE_BLOCK_COUNT / 64; word++) {
        for (uint64_t bits = atomic_load(&pool->shared->claimed[word]); bits; bits &= bits - 1) {
            uint32_t index = word * 64 + __builtin_ctzll(bits);
            const volatile struct wire_block *block = &pool->shared->blocks[index];
            if (block->capture == pool->capture)
                filled[count++] =
                    (struct filled_block){block->stream, block->sequence, block->tid, index};
        }
    }
    qsort(filled, count, sizeof(*filled), compare_blocks);

    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += drain_block(pool, &filled[i]);
    EACH_DECODER (source)
        if (!pool->visit && all_sources[source].decoder->drained)
            all_sources[source].decoder->drained(pool->states[source]);
    return bytes;
}

void pool_settle(struct pool *pool, int64_t time)
{
    // These two have nothing open, so their finishing only writes what waits.
    gpu_decoder.finish(pool->states[WIRE_SOURCE_GPU], time);
    memory_decoder.finish(pool->states[WIRE_SOURCE_MEMORY], time);
    comm_decoder_settle(pool->states[WIRE_SOURCE_COMM], time);
}

void pool_finish(struct pool *pool, int64_t time)
{
    pool->is_finished = true;
    if (pool->positions.count == MAX_STREAMS) // to count the refused blocks that were not sealed
        pool_drain(pool);
    EACH_DECODER (source)
        if (all_sources[source].decoder->finish)
            all_sources[source].decoder->finish(pool->states[source], time);
}
