// A chunk's bytes: a header, then columns that are compressed one by one.
#pragma once

#include <zstd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "trace/format.h"

/** Makes chunks, one at a time. A zeroed builder is ready. */
struct chunk_builder {
    struct chunk_header header;
    struct buffer bytes; // the whole chunk, after chunk_seal
    ZSTD_CCtx *compressor;
};

/** The checksum and size in `header` are filled in later. */
void chunk_begin(struct chunk_builder *builder, struct chunk_header header);
void chunk_add_column(struct chunk_builder *builder, unsigned id, const void *data, size_t size);

/** False when memory ran out. */
MUST_USE bool chunk_seal(struct chunk_builder *builder);
void chunk_builder_free(struct chunk_builder *builder);

/** Reads chunks, one at a time. A zeroed reader is ready. */
struct chunk_reader {
    struct chunk_header header;
    struct buffer bytes;
    ZSTD_DCtx *decompressor;
    const char *path;
    uint64_t offset;
};

/** Reads and verifies the chunk at `offset`. One that is cut or damaged is an ERROR_FORMAT. */
struct error *chunk_read(struct chunk_reader *reader, int fd, const char *path, uint64_t offset);

/** Replaces `column` with the contents of that column; an absent one is empty. */
struct error *chunk_column(struct chunk_reader *reader, unsigned id, struct buffer *column);

/** The error for a chunk whose contents break the format. */
struct error *chunk_damaged(const struct chunk_reader *reader);

void chunk_reader_free(struct chunk_reader *reader);

static inline void scoped_chunk_reader(struct chunk_reader *reader)
{
    chunk_reader_free(reader);
}

static inline uint64_t chunk_total_size(const struct chunk_header *header)
{
    return sizeof(*header) + header->size;
}
