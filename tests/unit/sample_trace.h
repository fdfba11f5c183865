// A small trace with everything that the model can carry. traces/version1.tap holds it as it was
// first written, so do not change it.
#pragma once

#include <sys/mman.h>

#include "trace/writer.h"

/** A file in memory. */
struct scratch_file {
    int fd;
    char path[32];
};

static inline struct scratch_file scratch_file_new(const void *data, size_t size)
{
    struct scratch_file file = {.fd = memfd_create("scratch", MFD_CLOEXEC)};
    snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
    if (file.fd < 0 || (size && write(file.fd, data, size) != (ssize_t)size))
        abort();
    return file;
}

static inline void scoped_scratch_file(struct scratch_file *file)
{
    close(file->fd);
}

static inline struct trace_writer *scratch_writer(const struct scratch_file *file)
{
    struct trace_writer *writer;
    if (trace_writer_open(dup(file->fd), file->path, &writer))
        abort();
    return writer;
}

enum {
    SAMPLE_THREAD,
    SAMPLE_STREAM,
    SAMPLE_PROCESS,
    SAMPLE_FAR_HOST, // whose clock reads 5,000 ns less
    SAMPLE_TRACK_COUNT,
};

static const struct symbol sample_symbols[] = {
    {"forward", "/job/train.py", 10, "", 0},
    {"aten::mm", "", 0, "", 0},
    {"nvjet_tst", "", 0, "", 0},
    {"at::native::mm", "libtorch_cpu.so", 0, "9f3a77c1", 0x123456789a},
};

static const struct arg sample_args[] = {
    {"grid", ARG_JSON, .text = "[8,1,1]"},
    {"loss", ARG_REAL, .real = 0.125},
    {"micro_batches", ARG_INTEGER, .integer = -4},
    {"group", ARG_TEXT, .text = "tp \xce\xb1"},
};

// By track, then in reading order. Symbols count from 1; stack 2 is symbol 4 called by symbol 1.
static const struct event sample_events[] = {
    {1000, 900, .kind = EVENT_PYTHON, .symbol = 1, .flags = EVENT_OPEN_START | EVENT_OPEN_END},
    {1010, 500, .kind = EVENT_MODULE, .symbol = 1, .site = 1},
    {1020, 400, .kind = EVENT_C_CALL, .symbol = 1},
    {1030, 300, .kind = EVENT_RANGE, .symbol = 2},
    {1040, 200, .kind = EVENT_OPERATOR, .symbol = 2, .site = 1, .value = 8},
    {1050, 100, .kind = EVENT_RUNTIME_API, .symbol = 2, .link = 77},
    {1060, 50, .kind = EVENT_DRIVER_API, .symbol = 2, .link = 77},
    {1500, 9, .kind = EVENT_OPERATOR, .symbol = 2, .value = 8, .flags = EVENT_BACKWARD},
    {1600, 10, .kind = EVENT_GC, .symbol = 1},
    {1610, 0, .kind = EVENT_MARK, .symbol = 2},
    {1620, 0, .kind = EVENT_FLOW, .link = UINT64_MAX},
    {1630, 0, .kind = EVENT_SAMPLE, .stack = 2, .value = 20000000},
    {1640, 0, .kind = EVENT_ALLOCATION, .stack = 2, .link = 0x7f0000001000, .value = 1LL << 33},
    {1650, 0, .kind = EVENT_ALLOCATION, .stack = 1, .link = 0x7f0000001000, .value = -(1LL << 33)},
    {1660, 40, .kind = EVENT_GAP, .value = 3},
    {1100, 100, .track = SAMPLE_STREAM, .kind = EVENT_KERNEL, .symbol = 3, .link = 77, .args = 1},
    {1180, 120, .track = SAMPLE_STREAM, .kind = EVENT_COPY, .link = 78, .value = 4096},
    {1300, 10, .track = SAMPLE_STREAM, .kind = EVENT_SET, .link = 79, .value = 64},
    {1310, 10, .track = SAMPLE_STREAM, .kind = EVENT_SYNC, .link = 80},
    {1400, 90, .track = SAMPLE_STREAM, .kind = EVENT_COLLECTIVE, .link = 5, .value = 9, .args = 1},
    {1700, 0, .track = SAMPLE_STREAM, .kind = EVENT_FLOW, .link = UINT64_MAX,
     .flags = EVENT_FLOW_END},
    {1000, 1000, .track = SAMPLE_PROCESS, .kind = EVENT_OBSERVED},
    {1005, 800, .track = SAMPLE_PROCESS, .kind = EVENT_STEP, .args = 1},
    {-3900, 0, .track = SAMPLE_FAR_HOST, .kind = EVENT_COUNTER, .symbol = 2, .value = INT64_MIN},
    {-3800, 0, .track = SAMPLE_FAR_HOST, .kind = EVENT_COUNTER, .symbol = 3,
     .value = 0x3ff8000000000000, .flags = EVENT_REAL_VALUE},
};

static inline void sample_write(struct trace_writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(sample_symbols); i++)
        trace_writer_symbol(writer, &sample_symbols[i]);
    uint32_t caller = trace_writer_stack(writer, (struct stack_frame){1, 0});
    trace_writer_stack(writer, (struct stack_frame){4, caller});
    uint32_t args = trace_writer_args(writer, sample_args, COUNT_OF(sample_args));

    trace_writer_host(writer, &(struct trace_host){"node-a"});
    trace_writer_host(writer, &(struct trace_host){"node-b"});
    trace_writer_anchor(writer, &(struct trace_anchor){0, 1000, 1700000000000000000});
    trace_writer_anchor(writer, &(struct trace_anchor){1, -4000, 1700000000000000000});
    trace_writer_process(writer, &(struct trace_process){0, 100, UNKNOWN, UNKNOWN, "early", 0});
    trace_writer_process(writer, &(struct trace_process){1, 200, UNKNOWN, 1, "far", 0});
    trace_writer_track(writer, &(struct trace_track){0, TRACK_THREAD, 101, UNKNOWN, "main"});
    trace_writer_track(writer, &(struct trace_track){0, TRACK_STREAM, 7, 3, NULL});
    trace_writer_track(writer, &(struct trace_track){0, TRACK_PROCESS, 0, UNKNOWN, "steps"});
    trace_writer_track(writer, &(struct trace_track){1, TRACK_HOST, 0, UNKNOWN, "rdma"});
    trace_writer_device(writer, &(struct trace_device){0, 3, "early", 0});
    trace_writer_source(writer, &(struct trace_source){0, "gpu", SOURCE_OFF, "early", 1});

    for (size_t i = COUNT_OF(sample_events); i-- > 0;) {
        trace_writer_event(writer, &sample_events[i]);
        if (i == 6)
            trace_writer_flush(writer);
    }
    trace_writer_update_process(writer, 0, &(struct trace_process){0, 100, 7, 0, "train", args});
    trace_writer_device(writer, &(struct trace_device){0, 3, "H100", args});
    trace_writer_source(writer, &(struct trace_source){0, "gpu", SOURCE_RECORDED, "late", 3});
    trace_writer_source(writer, &(struct trace_source){1, "gpu", SOURCE_UNAVAILABLE, "none", 0});
    trace_writer_window(writer, &(struct trace_window){1000, 2000, "interrupted"});
}
