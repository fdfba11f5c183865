#include "trace/wall_lead.h"

#include <fcntl.h>

#include "trace/sink.h"

static struct error *append(struct sink *sink, int64_t lead)
{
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
    struct sink sink;
    struct error *error = sink_reopen(&sink, open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK), path)
                              ?: append(&sink, lead);
    sink_free(&sink);
    return error;
}
