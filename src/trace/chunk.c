#include "trace/chunk.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <xxhash.h>

#define COMPRESSION_LEVEL 3
#define SMALLEST_TO_COMPRESS 24 // a zstd frame alone takes about half of this

static uint64_t checksum_of(const struct buffer *chunk)
{
    return XXH3_64bits(chunk->data + sizeof(uint64_t), chunk->size - sizeof(uint64_t));
}

static bool may_expand(const struct chunk_header *header, uint64_t stored_size, uint64_t size)
{
    if (header->type == CHUNK_EVENTS)
        return size <= (uint64_t)header->count * VARINT_MAX_SIZE;
    return size <= stored_size * MAX_EXPANSION;
}

void chunk_begin(struct chunk_builder *builder, struct chunk_header header)
{
    builder->header = header;
    builder->bytes.size = 0;
    builder->bytes.failed = false;
    buffer_append(&builder->bytes, &header, sizeof(header));
}

void chunk_add_column(struct chunk_builder *builder, unsigned id, const void *data, size_t size)
{
    if (!builder->compressor)
        builder->compressor = ZSTD_createCCtx();
    buffer_varint(&builder->bytes, id);
    buffer_varint(&builder->bytes, size);
    uint8_t *room = buffer_room(&builder->bytes, VARINT_MAX_SIZE + size);
    if (!room)
        return;

    size_t stored_size = size;
    if (size >= SMALLEST_TO_COMPRESS && builder->compressor) {
        size_t packed = ZSTD_compressCCtx(builder->compressor, room + VARINT_MAX_SIZE, size - 1,
                                          data, size, COMPRESSION_LEVEL);
        if (!ZSTD_isError(packed) && may_expand(&builder->header, packed, size)) {
            data = room + VARINT_MAX_SIZE;
            stored_size = packed;
        }
    }
    uint8_t *contents = varint_put(room, stored_size);
    memmove(contents, data, stored_size);
    builder->bytes.size += contents - room + stored_size;
}

bool chunk_seal(struct chunk_builder *builder)
{
    if (builder->bytes.failed)
        return false;
    builder->header.size = builder->bytes.size - sizeof(builder->header);
    memcpy(builder->bytes.data, &builder->header, sizeof(builder->header));
    builder->header.checksum = checksum_of(&builder->bytes);
    memcpy(builder->bytes.data, &builder->header, sizeof(builder->header));
    return true;
}

void chunk_builder_free(struct chunk_builder *builder)
{
    buffer_free(&builder->bytes);
    ZSTD_freeCCtx(builder->compressor);
}

struct error *chunk_damaged(const struct chunk_reader *reader)
{
    return error_new(ERROR_FORMAT,
                     "'%s' is damaged in the chunk at byte %" PRIu64 "; copy it again, or keep "
                     "what comes before with 'head -c %" PRIu64 "'",
                     reader->path, reader->offset, reader->offset);
}

// Not mmap: if the file shrinks, touching the vanished pages would kill us with SIGBUS.
static struct error *read_more(struct chunk_reader *reader, int fd, size_t size)
{
    uint8_t *room = buffer_room(&reader->bytes, size);
    if (!room)
        return error_no_memory();
    ssize_t got = pread(fd, room, size, reader->offset + reader->bytes.size);
    if (got < 0)
        return error_os(errno, "cannot read '%s'", reader->path);
    reader->bytes.size += got;
    return (size_t)got < size ? chunk_damaged(reader) : NULL;
}

struct error *chunk_read(struct chunk_reader *reader, int fd, const char *path, uint64_t offset)
{
    reader->path = path;
    reader->offset = offset;
    reader->bytes.size = 0;
    struct error *error = read_more(reader, fd, sizeof(reader->header));
    if (error)
        return error;
    memcpy(&reader->header, reader->bytes.data, sizeof(reader->header));
    if (reader->header.size > MAX_CHUNK_SIZE)
        return chunk_damaged(reader);
    if ((error = read_more(reader, fd, reader->header.size)))
        return error;
    return reader->header.checksum == checksum_of(&reader->bytes) ? NULL : chunk_damaged(reader);
}

static struct error *expand(struct chunk_reader *reader, struct scanner stored, uint64_t size,
                            struct buffer *column)
{
    if (size > MAX_COLUMN_SIZE || !may_expand(&reader->header, stored.left, size))
        return chunk_damaged(reader);
    if (stored.left == size) {
        buffer_append(column, stored.next, size);
        return column->failed ? error_no_memory() : NULL;
    }
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    uint8_t *room = buffer_room(column, size);
    if (!room || !reader->decompressor)
        return error_no_memory();
    if (ZSTD_decompressDCtx(reader->decompressor, room, size, stored.next, stored.left) != size)
        return chunk_damaged(reader);
    column->size = size;
    return NULL;
}

struct error *chunk_column(struct chunk_reader *reader, unsigned id, struct buffer *column)
{
    column->size = 0;
    struct scanner body = {.next = reader->bytes.data + sizeof(reader->header),
                           .left = reader->header.size};
    while (body.left) {
        uint64_t found = scan_varint(&body), size = scan_varint(&body);
        struct scanner stored = scan_bytes(&body, scan_varint(&body));
        if (body.failed)
            return chunk_damaged(reader);
        if (found == id)
            return expand(reader, stored, size, column);
    }
    return NULL;
}

void chunk_reader_free(struct chunk_reader *reader)
{
    buffer_free(&reader->bytes);
    ZSTD_freeDCtx(reader->decompressor);
}
