// Adds one .tap file to a trace.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "trace/index.h"
#include "trace/storage.h"
#include "trace/times.h"

static struct error *check_header(int fd, const char *path)
{
    struct file_header header;
    ssize_t got = pread(fd, &header, sizeof(header), 0);
    if (got < 0)
        return error_os(errno, "cannot read '%s'", path);
    if (memcmp(header.magic, TAP_MAGIC, MIN((size_t)got, sizeof(header.magic))) != 0)
        return error_new(ERROR_FORMAT, "'%s' is not a .tap trace; 'gputap attach' records one",
                         path);
    if ((size_t)got < sizeof(header))
        return error_new(ERROR_FORMAT,
                         "'%s' ends after %zd bytes, before any trace; record or copy it again",
                         path, got);
    if (header.version != TAP_VERSION)
        return error_new(ERROR_UNSUPPORTED,
                         "'%s' has format version %" PRIu64
                         " and this gputap reads version %d; use a newer gputap",
                         path, header.version, TAP_VERSION);
    return NULL;
}

struct error *read_indexed_chunk(struct chunk_reader *chunk, int fd, const char *path,
                                 uint64_t offset, const struct chunk_header *expected)
{
    struct error *error = chunk_read(chunk, fd, path, offset);
    if (!error && memcmp(&chunk->header, expected, sizeof(*expected)) != 0)
        return chunk_damaged(chunk);
    return error;
}

static struct error *place_events(struct trace *trace, const struct chunk_header *header,
                                  uint64_t offset)
{
    const struct trace_file *file = vector_last(&trace->storage->files);
    if (header->track >= trace->tracks.count - file->first_track || !header->count ||
        header->count > MAX_CHUNK_EVENTS || header->start < -TIME_LIMIT ||
        header->start > header->end || header->end > TIME_LIMIT)
        return chunk_damaged(&(struct chunk_reader){.path = file->path, .offset = offset});
    struct chunk_place place = {.header = *header,
                                .offset = offset,
                                .file = trace->storage->files.count - 1,
                                .track = file->first_track + header->track};
    trace->events += header->count;
    return vector_push(&trace->storage->chunks, place) ? NULL : error_no_memory();
}

static struct error *place_derived(struct trace *trace, const struct chunk_header *header,
                                   uint64_t offset)
{
    struct trace_storage *storage = trace->storage;
    struct chunk_place place = {
        .header = *header, .offset = offset, .file = storage->files.count - 1};
    if ((!place.file || storage->is_of_nodes) && !vector_push(&storage->derived_chunks, place))
        return error_no_memory();
    return NULL;
}

static struct error *add_chunks(struct trace *trace, int fd, const struct chunk_index *index,
                                enum chunk_type type)
{
    const char *path = vector_last(&trace->storage->files)->path;
    SCOPED(chunk_reader) struct chunk_reader chunk = {0};
    uint64_t offset = sizeof(struct file_header);
    VECTOR_EACH (header, &index->headers) {
        struct error *error = NULL;
        if (header->type == type && type == CHUNK_EVENTS)
            error = place_events(trace, header, offset);
        else if (header->type == type && type == CHUNK_DERIVED)
            error = place_derived(trace, header, offset);
        else if (header->type == type &&
                 !(error = read_indexed_chunk(&chunk, fd, path, offset, header)))
            error = trace_add_records(trace, &chunk);
        if (error)
            return error;
        offset += chunk_total_size(header);
    }
    return NULL;
}

static bool is_added(const struct trace *trace, const struct stat *status)
{
    VECTOR_EACH (file, &trace->storage->files)
        if (file->device == status->st_dev && file->inode == status->st_ino)
            return true;
    return false;
}

bool trace_has_file(const struct trace *trace, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    VECTOR_EACH (origin, &trace->storage->origins)
        if (origin->device == status.st_dev && origin->inode == status.st_ino)
            return true;
    return is_added(trace, &status);
}

struct error *trace_add_origin(struct trace *trace, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return error_os(errno, "cannot open trace '%s'", path);
    struct file_identity origin = {status.st_dev, status.st_ino};
    return vector_push(&trace->storage->origins, origin) ? NULL : error_no_memory();
}

static bool begin_file(struct trace *trace, const char *path, const struct stat *status)
{
    struct trace_file begun = {.held_fd = -1,
                               .device = status->st_dev,
                               .inode = status->st_ino,
                               .first_host = trace->hosts.count,
                               .first_process = trace->processes.count,
                               .first_track = trace->tracks.count,
                               .frame_base = trace->frames.count - 1,
                               .args_base = trace->args.count - 1,
                               .window.note = ""};
    if (!vector_push(&trace->storage->files, begun))
        return false;
    struct trace_file *file = vector_last(&trace->storage->files);
    return (file->path = strdup(path)) && vector_push(&file->texts, "") &&
           vector_push(&file->symbols, 0);
}

struct error *trace_file_open(const char *path, int *fd)
{
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    *fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return *fd < 0 ? error_os(errno, "cannot open trace '%s'", path) : NULL;
}

static struct error *add_metadata(struct trace *trace, int fd, const struct chunk_index *index)
{
    size_t first = trace->anchors.count;
    struct error *error = add_chunks(trace, fd, index, CHUNK_METADATA);
    // Each anchor has the leads before it added, so that only those after it remain taken off.
    int64_t lead = vector_last(&trace->storage->files)->wall_lead;
    for (size_t i = first; i < trace->anchors.count; i++)
        trace->anchors.items[i].wall_time = time_add(trace->anchors.items[i].wall_time, -lead);
    return error;
}

struct error *trace_add_file(struct trace *trace, const char *path)
{
    SCOPED(fd) int fd = -1;
    struct stat status;
    struct error *error = trace_file_open(path, &fd);
    if (error || fstat(fd, &status) != 0)
        return error ?: error_os(errno, "cannot read '%s'", path);
    if (!S_ISREG(status.st_mode))
        return error_new(ERROR_FORMAT, "'%s' is not a regular file; save the trace to one first",
                         path);
    if (is_added(trace, &status))
        return NULL;

    SCOPED(chunk_index) struct chunk_index index = {0};
    if ((error = check_header(fd, path)) || (error = index_read(fd, path, status.st_size, &index)))
        return error;
    if (!begin_file(trace, path, &status))
        return error_no_memory();
    // The dictionary goes first, so that its args are numbered before those within metadata.
    if ((!trace->storage->is_outline &&
         (error = add_chunks(trace, fd, &index, CHUNK_DICTIONARY))) ||
        (error = add_metadata(trace, fd, &index)) ||
        (error = add_chunks(trace, fd, &index, CHUNK_EVENTS)) ||
        (error = add_chunks(trace, fd, &index, CHUNK_DERIVED)))
        return error;

    struct trace_file *file = vector_last(&trace->storage->files);
    file->complete = index.complete;
    file->fingerprint = index_fingerprint(&index);
    trace->complete &= index.complete;
    trace->lost += file->lost;
    return NULL;
}
