#include "probe/stream.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "probe/probe.h"

#define POOL_WORDS (WIRE_BLOCK_COUNT / 64)

_Atomic uint32_t stream_capture;
static _Atomic uint32_t stream_count;

// Blocks are claimed lowest first, so the pool's top is left for the sources that matter most.
static const unsigned usable_words[WIRE_SOURCE_COUNT] = {
    [WIRE_SOURCE_PYSTACK] = POOL_WORDS * 5 / 8,
    [WIRE_SOURCE_HEAP] = POOL_WORDS * 5 / 8,
    [WIRE_SOURCE_OSRT] = POOL_WORDS * 6 / 8,
    [WIRE_SOURCE_TORCH] = POOL_WORDS * 6 / 8,
    [WIRE_SOURCE_SHAPES] = POOL_WORDS * 6 / 8,
    [WIRE_SOURCE_MEMORY] = POOL_WORDS * 6 / 8,
    [WIRE_SOURCE_SNAPSHOT] = POOL_WORDS * 7 / 8,
    [WIRE_SOURCE_NVTX] = POOL_WORDS * 7 / 8,
    [WIRE_SOURCE_COMM] = POOL_WORDS * 7 / 8,
    [WIRE_SOURCE_GPU] = POOL_WORDS - 1,
    [WIRE_SOURCE_STEPS] = POOL_WORDS,
};

static struct wire_block *claim_block(enum wire_source source)
{
    for (unsigned word = 0; word < usable_words[source]; word++) {
        _Atomic uint64_t *claimed = &probe_shared->claimed[word];
        uint64_t bits = atomic_load_explicit(claimed, memory_order_relaxed);
        while (~bits) {
            unsigned bit = __builtin_ctzll(~bits);
            bits = atomic_fetch_or(claimed, UINT64_C(1) << bit);
            if (!(bits >> bit & 1))
                return &probe_shared->blocks[word * 64 + bit];
        }
    }
    return NULL;
}

static void write_gap(struct stream *stream)
{
    *(struct wire_gap *)stream->block->records = (struct wire_gap){
        .head = {WIRE_GAP, stream->source, sizeof(struct wire_gap), stream->dropped},
        .start = stream->dropping_since,
        .end = wire_now(),
    };
    stream->length = sizeof(struct wire_gap);
    stream->dropped = 0;
}

void stream_seal(struct stream *stream)
{
    if (stream->block && stream->capture == atomic_load(&stream_capture))
        atomic_store_explicit(&stream->block->length, stream->length | WIRE_BLOCK_SEALED,
                              memory_order_release);
    stream->block = NULL;
}

bool stream_advance(struct stream *stream, size_t size)
{
    stream_seal(stream);
    uint32_t capture = atomic_load(&stream_capture);
    if (!capture)
        return false;
    if (stream->capture != capture)
        *stream = (struct stream){
            .source = stream->source,
            .capture = capture,
            .id = atomic_fetch_add(&stream_count, 1),
        };

    bool possible = size + sizeof(struct wire_gap) <= sizeof(stream->block->records);
    struct wire_block *block = possible ? claim_block(stream->source) : NULL;
    if (!block) {
        if (!stream->dropped++)
            stream->dropping_since = wire_now();
        probe_report_dropped(stream->source, 1);
        return false;
    }
    block->stream = stream->id;
    block->sequence = stream->sequence++;
    block->tid = syscall(SYS_gettid);
    stream->block = block;
    stream->length = 0;
    if (stream->dropped)
        write_gap(stream);
    stream_commit(stream);
    atomic_store_explicit(&block->capture, capture, memory_order_release);
    return true;
}

void stream_begin_capture(uint32_t capture)
{
    for (unsigned word = 0; word < POOL_WORDS; word++)
        atomic_store(&probe_shared->claimed[word], 0);
    atomic_store(&stream_count, 0);
    atomic_store(&stream_capture, capture);
}

void stream_end_capture(void)
{
    atomic_store(&stream_capture, 0);
}
