// The input is both the gpu stream's records and, from any offset, the names that they refer to.
#include <fcntl.h>
#include <string.h>

#include "record/decode/feed.h"
#include "wire/gpu.h"

struct feed {
    struct trace_writer *writer;
    uint32_t process, track;
    const char *text;
    size_t size;
};

struct trace_writer *feed_writer(struct feed *feed)
{
    return feed->writer;
}

uint32_t feed_process(const struct feed *feed)
{
    return feed->process;
}

int64_t feed_time(const struct feed *feed, int64_t time)
{
    (void)feed;
    return (uint64_t)time >> 3;
}

const char *feed_text(struct feed *feed, uint32_t id)
{
    return feed->text + id % feed->size;
}

const char *feed_entry(struct feed *feed, uint32_t id, size_t *size)
{
    size_t at = id % feed->size / sizeof(uint64_t) * sizeof(uint64_t);
    *size = feed->size - at;
    return feed->text + at;
}

uint32_t feed_thread_track(struct feed *feed, uint32_t tid)
{
    (void)tid;
    return feed->track;
}

uint32_t feed_stream_track(struct feed *feed, int32_t device, uint32_t stream)
{
    (void)stream;
    if (device < UNKNOWN || device >= WIRE_GPU_MAX_DEVICES)
        abort();
    return feed->track;
}

void feed_event(struct feed *feed, const struct event *event)
{
    if (event->duration < 0 || event->value < 0)
        abort();
    trace_writer_event(feed->writer, event);
}

static void decode_all(struct feed *feed)
{
    void *state = gpu_decoder.create(feed);
    for (size_t at = 0; state && feed->size - at >= sizeof(struct wire_record);) {
        size_t size = sizeof(struct wire_record) * (1 + (feed->text[at + 2] & 15));
        // Exactly as long as the record, so that reading past it is caught.
        SCOPED(memory) struct wire_record *record = size <= feed->size - at ? malloc(size) : NULL;
        if (!record)
            break;
        memcpy(record, feed->text + at, size);
        record->type = WIRE_GPU_FIRST + record->type % 8;
        record->size = size;
        gpu_decoder.decode(state, record, (struct record_origin){0});
        at += size;
    }
    if (state) {
        gpu_decoder.finish(state, 0);
        gpu_decoder.destroy(state);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(memory) char *text = calloc(size + 1, 1);
    SCOPED(trace_writer) struct trace_writer *writer = NULL;
    SCOPED(error)
    struct error *error = trace_writer_open(open("/dev/null", O_WRONLY), "/dev/null", &writer);
    if (error || !text)
        abort();
    struct feed feed = {.writer = writer, .text = memcpy(text, data, size), .size = size};
    uint32_t host = trace_writer_host(writer, &(struct trace_host){0});
    feed.process = trace_writer_process(writer, &(struct trace_process){.host = host});
    feed.track = trace_writer_track(writer, &(struct trace_track){.process = feed.process});
    decode_all(&feed);
    return 0;
}
