// Helpers of the tests that write traces and read them back.
#pragma once

#include <sys/stat.h>

#include "trace/cursor.h"
#include "unit/sample_trace.h"
#include "unit/unit.h"

struct event_list {
    struct event *items;
    size_t count, capacity;
};

static inline struct scratch_file sample_file(void)
{
    struct scratch_file file = scratch_file_new(NULL, 0);
    struct trace_writer *writer = scratch_writer(&file);
    sample_write(writer);
    assert_ok(trace_writer_close(writer));
    return file;
}

static inline struct trace *open_path(const char *path)
{
    struct trace *trace = NULL;
    assert_ok(trace_open(&path, 1, &trace));
    return trace;
}

static inline size_t size_of_file(const struct scratch_file *file)
{
    struct stat status;
    assert_int_equal(fstat(file->fd, &status), 0);
    return status.st_size;
}

static inline struct event_list read_selection(const struct trace *trace,
                                               struct selection selection)
{
    struct event_list list = {0};
    if (!vector_reserve(&list, 1)) // so that `items` is never NULL
        abort();
    SCOPED(cursor) struct cursor *cursor = cursor_open(trace, selection);
    for (const struct event *event; (event = cursor_next(cursor));)
        assert_true(vector_push(&list, *event));
    assert_ok(cursor_failure(cursor));
    return list;
}

static inline struct event_list read_track(const struct trace *trace, uint32_t track)
{
    return read_selection(trace, select_tracks(&track, 1, ALL_KINDS));
}

static inline uint64_t count_readable(const struct trace *trace)
{
    uint64_t count = 0;
    for (uint32_t track = 0; track < trace->tracks.count; track++) {
        SCOPED(vector) struct event_list events = read_track(trace, track);
        count += events.count;
    }
    return count;
}

static inline void assert_same_event(const struct event *got, const struct event *expected)
{
    assert_memory_equal(got, expected, offsetof(struct event, flags) + sizeof(got->flags));
}

/** A writer with one process, whose tracks are threads. */
static inline struct trace_writer *writer_with_tracks(const struct scratch_file *file,
                                                      uint32_t count)
{
    struct trace_writer *writer = scratch_writer(file);
    trace_writer_host(writer, &(struct trace_host){"node"});
    trace_writer_process(writer, &(struct trace_process){0, 100, UNKNOWN, UNKNOWN, "job", 0});
    for (uint32_t i = 0; i < count; i++)
        trace_writer_track(writer, &(struct trace_track){0, TRACK_THREAD, i, UNKNOWN, NULL});
    return writer;
}
