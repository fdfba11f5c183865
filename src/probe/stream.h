// Writing records into the shared pool. Nothing here blocks, allocates or changes errno.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "wire/record.h"
#include "wire/shared.h"

/** One writer at a time. Zeroed, with `source` set, it is ready for any number of captures. */
struct stream {
    enum wire_source source; // decides how much of the pool it may use
    uint32_t capture, id, sequence;
    struct wire_block *block;
    uint32_t length;
    uint32_t dropped; // since the last record; a gap record precedes the next one
    int64_t dropping_since;
};

/** The running capture's number, or 0 while nothing may be written. */
extern _Atomic uint32_t stream_capture;

/** Makes room for `size` bytes; false, with one drop counted, if there is none. */
bool stream_advance(struct stream *stream, size_t size);

/**
 * Room for a record of `size` bytes with its type and size filled in, or NULL if it is dropped.
 * The recorder sees it after stream_commit.
 */
static inline void *stream_reserve(struct stream *stream, uint8_t type, size_t size)
{
    bool fits = stream->block && stream->length + size <= sizeof(stream->block->records) &&
                stream->capture == atomic_load_explicit(&stream_capture, memory_order_relaxed);
    if (!fits && !stream_advance(stream, size))
        return NULL;
    struct wire_record *record = (struct wire_record *)(stream->block->records + stream->length);
    *record = (struct wire_record){.type = type, .size = size};
    stream->length += size;
    __builtin_prefetch((char *)record + 256, 1); // the recorder's core had these lines last
    return record;
}

static inline void stream_commit(struct stream *stream)
{
    atomic_store_explicit(&stream->block->length, stream->length, memory_order_release);
}

/** Hands the current block over, as when the writer's thread ends. */
void stream_seal(struct stream *stream);

/** Empties the pool and lets streams write for `capture`. */
void stream_begin_capture(uint32_t capture);

void stream_end_capture(void);
