#include "trace/sink.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

#define RECORD_BYTES_PER_CHUNK (1 << 20)

static struct error *write_failure(const struct sink *sink)
{
    return error_os(errno, "cannot write '%s'", sink->path);
}

static struct error *write_all(struct sink *sink, const void *data, size_t size)
{
    if (sink->memory) {
        buffer_append(sink->memory, data, size);
        sink->size += size;
        return sink->memory->failed ? error_no_memory() : NULL;
    }
    if (!file_write(sink->fd, data, size))
        return write_failure(sink);
    sink->size += size;
    return NULL;
}

static struct error *write_header(struct sink *sink)
{
    if (!sink->path)
        return error_no_memory();
    struct file_header header = {.version = TAP_VERSION};
    memcpy(header.magic, TAP_MAGIC, sizeof(header.magic));
    return write_all(sink, &header, sizeof(header));
}

struct error *sink_open(struct sink *sink, int fd, const char *path)
{
    *sink = (struct sink){.fd = fd, .path = strdup(path)};
    return write_header(sink);
}

struct error *sink_open_memory(struct sink *sink, struct buffer *memory, const char *path)
{
    *sink = (struct sink){.fd = -1, .memory = memory, .path = strdup(path)};
    return write_header(sink);
}

struct error *sink_reopen(struct sink *sink, int fd, const char *path)
{
    *sink = (struct sink){.fd = fd, .path = strdup(path), .size = sizeof(struct file_header)};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_os(errno, "cannot add to '%s'", path);
    struct error *error =
        sink->path ? index_read(sink->fd, path, status.st_size, &sink->index) : error_no_memory();
    if (error)
        return error;
    VECTOR_EACH (header, &sink->index.headers)
        sink->size += chunk_total_size(header);
    return lseek(sink->fd, sink->size, SEEK_SET) < 0 ? write_failure(sink) : NULL;
}

struct error *sink_write_sealed(struct sink *sink, const struct chunk_header *header,
                                const void *chunk)
{
    if (!vector_push(&sink->index.headers, *header))
        return error_no_memory();
    struct error *error = write_all(sink, chunk, chunk_total_size(header));
    if (error)
        sink->index.headers.count--;
    return error;
}

struct error *sink_write_chunk(struct sink *sink)
{
    if (!chunk_seal(&sink->chunk))
        return error_no_memory();
    return sink_write_sealed(sink, &sink->chunk.header, sink->chunk.bytes.data);
}

struct error *sink_write_records(struct sink *sink, enum chunk_type type, struct scanner records)
{
    while (records.left) {
        struct scanner first = records;
        while (records.left && first.left - records.left < RECORD_BYTES_PER_CHUNK) {
            scan_varint(&records); // the tag
            scan_bytes(&records, scan_varint(&records));
        }
        chunk_begin(&sink->chunk, (struct chunk_header){.type = type});
        chunk_add_column(&sink->chunk, COLUMN_RECORDS, first.next, first.left - records.left);
        struct error *error = sink_write_chunk(sink);
        if (error)
            return error;
    }
    return NULL;
}

struct error *sink_write_end(struct sink *sink)
{
    index_encode(&sink->index, sink->size, &sink->chunk);
    return sink_write_chunk(sink);
}

// The bytes are overwritten, not freed: on a full disk another program would take them.
bool sink_give_back(struct sink *sink, uint64_t size, uint64_t *lost)
{
    for (; sink->size > size && sink->index.headers.count; sink->index.headers.count--) {
        const struct chunk_header *last = vector_last(&sink->index.headers);
        sink->size -= chunk_total_size(last);
        *lost += last->count;
    }
    return lseek(sink->fd, sink->size, SEEK_SET) >= 0;
}

struct error *sink_trim(struct sink *sink)
{
    return ftruncate(sink->fd, sink->size) == 0 ? NULL : write_failure(sink);
}

struct error *sink_close(struct sink *sink)
{
    return close(take_fd(&sink->fd)) == 0 ? NULL : write_failure(sink);
}

void sink_free(struct sink *sink)
{
    if (sink->fd >= 0)
        close(sink->fd);
    free(sink->path);
    vector_free(&sink->index.headers);
    chunk_builder_free(&sink->chunk);
}
