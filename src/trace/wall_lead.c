#include "trace/wall_lead.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "trace/sink.h"

static struct error *append(struct sink *sink, int64_t lead)
{
    VECTOR_EACH (header, &sink->index.headers)
        sink->size += chunk_total_size(header);
    if (lseek(sink->fd, sink->size, SEEK_SET) < 0)
        return error_os(errno, "cannot add to '%s'", sink->path);
    uint8_t record[2 + VARINT_MAX_SIZE] = {RECORD_WALL_LEAD};
    record[1] = varint_put(record + 2, zigzag(lead)) - (record + 2);
    struct error *error =
        sink_write_records(sink, CHUNK_METADATA, (struct scanner){record, 2 + record[1], false});
    if (!error && sink->index.complete)
        error = sink_write_end(sink);
    return error ?: sink_trim(sink);
}

struct error *trace_note_wall_lead(const char *path, int64_t lead)
{
    SCOPED(fd) int fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_os(errno, "cannot add to '%s'", path);
    struct sink sink = {.fd = fd, .path = strdup(path), .size = sizeof(struct file_header)};
    struct error *error =
        !sink.path ? error_no_memory()
                   : index_read(fd, path, status.st_size, &sink.index) ?: append(&sink, lead);
    sink.fd = -1;
    sink_free(&sink);
    return error;
}
