#include "trace/members.h"

#include "trace/storage.h"

size_t trace_member_count(const struct trace *trace)
{
    return trace->storage->is_joined ? 1 : trace->storage->files.count;
}

struct error *trace_open_member(const struct trace *trace, size_t member, struct trace **out,
                                uint32_t *first_track)
{
    const struct trace_file *file = &trace->storage->files.items[member];
    SCOPED(trace) struct trace *own = NULL;
    struct error *error = trace_open((const char *[]){file->path}, 1, &own);
    if (error)
        return error;
    if (own->storage->files.items->fingerprint != file->fingerprint)
        return error_new(ERROR_FAILED, "'%s' has changed since it was opened; try again",
                         file->path);
    *first_track = file->first_track;
    *out = TAKE(own);
    return NULL;
}

int64_t trace_track_shift(const struct trace *trace, uint32_t track)
{
    const struct trace_storage *storage = trace->storage;
    size_t first = storage->first_chunk[track];
    return first < storage->first_chunk[track + 1] ? storage->chunks.items[first].shift : 0;
}

double trace_event_bytes(const struct trace *trace)
{
    double bytes = 0, events = 0;
    VECTOR_EACH (chunk, &trace->storage->chunks) {
        bytes += chunk->header.size;
        events += chunk->header.count;
    }
    return bytes / MAX(events, 1);
}
