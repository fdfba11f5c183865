#include "server/archive.h"

#define ZLIB_CONST
#include <openssl/evp.h>
#include <zlib.h>

#define GZIP_WINDOW (MAX_WBITS + 16)
#define STRIDE (1 << 16)
#define ENDING_SIZE 16 // the closing brace in a block of its own, and gzip's trailer

struct archive {
    z_stream *stream; // flushed to a whole byte; zlib does not let it move
    struct buffer bytes;
};

static void stream_free(z_stream *stream)
{
    deflateEnd(stream);
    free(stream);
}
DEFINE_SCOPED(z_stream_s, stream_free)

struct archive *archive_new(void)
{
    SCOPED(archive) struct archive *archive = calloc(1, sizeof(*archive));
    if (!archive || !(archive->stream = calloc(1, sizeof(z_stream))) ||
        deflateInit2(archive->stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return NULL;
    return TAKE(archive);
}

void archive_free(struct archive *archive)
{
    if (!archive)
        return;
    stream_free(archive->stream);
    buffer_free(&archive->bytes);
    free(archive);
}

size_t archive_size(const struct archive *archive)
{
    return archive->bytes.size + ENDING_SIZE;
}

/** Gives up once `out` is over the limit. */
static void deflate_into(struct buffer *out, size_t limit, z_stream *stream, const void *data,
                         size_t size, int flush)
{
    stream->next_in = data;
    do {
        uInt given = stream->avail_in = MIN(size, STRIDE);
        if (!(stream->next_out = buffer_room(out, STRIDE)))
            return;
        stream->avail_out = STRIDE;
        deflate(stream, given == size ? flush : Z_NO_FLUSH);
        size -= given - stream->avail_in;
        out->size += STRIDE - stream->avail_out;
    } while ((size || !stream->avail_out) && out->size <= limit);
}

struct error *archive_add(struct archive *archive, const struct buffer *members, size_t limit,
                          bool *fits)
{
    SCOPED(z_stream_s) z_stream *trial = calloc(1, sizeof(*trial));
    if (members->failed || !trial || deflateCopy(trial, archive->stream) != Z_OK)
        return error_no_memory();
    struct buffer *bytes = &archive->bytes;
    size_t before = bytes->size;
    deflate_into(bytes, limit, trial, before ? "," : "{", 1, Z_NO_FLUSH);
    deflate_into(bytes, limit, trial, members->data + 1, members->size - 1, Z_SYNC_FLUSH);
    if (bytes->failed)
        return error_no_memory();
    if ((*fits = archive_size(archive) <= limit)) {
        stream_free(archive->stream);
        archive->stream = TAKE(trial);
    } else {
        bytes->size = before;
    }
    return NULL;
}

static void print_base64(struct buffer *out, const uint8_t *data, size_t size)
{
    uint8_t *room = buffer_room(out, (size + 2) / 3 * 4 + 1);
    if (room)
        out->size += EVP_EncodeBlock(room, data, (int)size);
}

struct error *archive_finish(struct archive *archive, struct buffer *out)
{
    deflate_into(&archive->bytes, SIZE_MAX, archive->stream, "}", 1, Z_FINISH);
    print_base64(out, archive->bytes.data, archive->bytes.size);
    return archive->bytes.failed || out->failed ? error_no_memory() : NULL;
}
