// The writer's events: gathered by track, written a chunk at a time, and counted if that fails.
#include "trace/times.h"
#include "trace/writer_state.h"

#define CHUNK_EVENTS_WANTED 16384
#define BUFFERED_EVENTS_LIMIT (1 << 19)

// Kinds that are read together share a chunk; a reader of the others can then skip it.
enum family {
    FAMILY_OTHER,
    FAMILY_PYTHON,
    FAMILY_OPERATORS,
    FAMILY_API,
    FAMILY_SAMPLES,
    FAMILY_ALLOCATIONS,
    FAMILY_SNAPSHOTS,
    FAMILY_OBSERVED,
    FAMILY_OS_CALLS,
    FAMILY_COUNT,
};

static const uint8_t family_of[EVENT_KIND_COUNT] = {
    [EVENT_PYTHON] = FAMILY_PYTHON,      [EVENT_C_CALL] = FAMILY_PYTHON,
    [EVENT_MODULE] = FAMILY_PYTHON,      [EVENT_GC] = FAMILY_PYTHON,
    [EVENT_OPERATOR] = FAMILY_OPERATORS, [EVENT_RANGE] = FAMILY_OPERATORS,
    [EVENT_RUNTIME_API] = FAMILY_API,    [EVENT_DRIVER_API] = FAMILY_API,
    [EVENT_SAMPLE] = FAMILY_SAMPLES,     [EVENT_ALLOCATION] = FAMILY_ALLOCATIONS,
    [EVENT_SNAPSHOT] = FAMILY_SNAPSHOTS, [EVENT_FRAME] = FAMILY_SAMPLES,
    [EVENT_OBSERVED] = FAMILY_OBSERVED,  [EVENT_OS_CALL] = FAMILY_OS_CALLS,
    [EVENT_HEAP] = FAMILY_ALLOCATIONS,
};

struct error *trace_writer_open(int fd, const char *path, struct trace_writer **out)
{
    SCOPED(trace_writer) struct trace_writer *writer = calloc(1, sizeof(*writer));
    if (!writer) {
        close(fd);
        return error_no_memory();
    }
    struct error *error = sink_open(&writer->sink, fd, path);
    if (!error)
        *out = TAKE(writer);
    return error;
}

struct error *trace_writer_open_memory(struct buffer *memory, const char *path,
                                       struct trace_writer **out)
{
    SCOPED(trace_writer) struct trace_writer *writer = calloc(1, sizeof(*writer));
    struct error *error =
        writer ? sink_open_memory(&writer->sink, memory, path) : error_no_memory();
    if (!error)
        *out = TAKE(writer);
    return error;
}

void writer_fail(struct trace_writer *writer, struct error *error)
{
    if (writer->failure) {
        error_free(error);
    } else if (error) {
        writer->failure = error;
        trace_writer_lost(writer, 0, error->message);
    }
}

static struct error *write_records(struct trace_writer *writer, enum chunk_type type,
                                   const struct buffer *log, size_t from)
{
    if (from == log->size)
        return NULL;
    return sink_write_records(&writer->sink, type,
                              (struct scanner){.next = log->data + from, .left = log->size - from});
}

/** Definitions go before the events that use them, so that any prefix of the file can be read. */
static void write_definitions(struct trace_writer *writer)
{
    if (!writer->failure)
        writer_fail(writer, write_records(writer, CHUNK_METADATA, &writer->metadata,
                                          writer->metadata_written));
    if (!writer->failure)
        writer_fail(writer, write_records(writer, CHUNK_DICTIONARY, &writer->dictionary, 0));
    writer->metadata_written = writer->metadata.size;
    writer->dictionary.size = 0;
}

static void write_lane(struct trace_writer *writer, struct lane *lane)
{
    if (!lane->events.count)
        return;
    write_definitions(writer);
    if (!writer->failure) {
        bool encoded = events_encode(&writer->codec, lane->events.items, lane->events.count,
                                     &writer->sink.chunk);
        writer_fail(writer, encoded ? sink_write_chunk(&writer->sink) : error_no_memory());
    }
    if (writer->failure)
        writer->lost += lane->events.count;
    lane->events.count = 0;
}

/** Frees at least half of the lanes' memory, from the largest lanes, which make the best chunks. */
static void spill(struct trace_writer *writer)
{
    for (size_t smallest = CHUNK_EVENTS_WANTED; writer->lane_capacity > BUFFERED_EVENTS_LIMIT / 2;
         smallest /= 2) {
        VECTOR_EACH (lane, &writer->lanes) {
            if (lane->events.capacity < smallest)
                continue;
            write_lane(writer, lane);
            writer->lane_capacity -= lane->events.capacity;
            vector_free(&lane->events);
        }
    }
}

/** The event's lane, with room for it. NULL when out of memory. */
static struct lane *lane_for(struct trace_writer *writer, const struct event *event)
{
    size_t index = (size_t)event->track * FAMILY_COUNT + family_of[event->kind];
    while (writer->lanes.count <= index)
        if (!vector_push(&writer->lanes, (struct lane){0}))
            return NULL;
    struct lane *lane = &writer->lanes.items[index];
    if (lane->events.count < lane->events.capacity)
        return lane;
    if (writer->lane_capacity >= BUFFERED_EVENTS_LIMIT)
        spill(writer);
    size_t before = lane->events.capacity;
    if (!vector_reserve(&lane->events, lane->events.count + 1))
        return NULL;
    writer->lane_capacity += lane->events.capacity - before;
    return lane;
}

static bool is_well_formed(const struct trace_writer *writer, const struct event *event)
{
    return event->kind < EVENT_KIND_COUNT && event->track < writer->track_count &&
           MAX(event->symbol, event->site) <= interner_count(&writer->symbols) &&
           event->stack <= interner_count(&writer->frames) &&
           event->args <= interner_count(&writer->args);
}

static bool is_bare_span(const struct event *event)
{
    return event->kind == EVENT_OBSERVED && event->symbol &&
           !(event->value || event->link || event->site || event->stack || event->args ||
             event->flags);
}

/** Whether the lane's last span of that name was made to cover `span` too. */
static bool extend_observed(struct lane *lane, const struct event *span)
{
    for (size_t i = lane->events.count; i-- > 0;) {
        struct event *last = &lane->events.items[i];
        if (last->symbol != span->symbol)
            continue;
        if (span->start < last->start || span->start > event_end(last) || !is_bare_span(last))
            return false;
        last->duration = MAX(event_end(last), event_end(span)) - last->start;
        return true;
    }
    return false;
}

void trace_writer_divert(struct trace_writer *writer,
                         bool (*takes)(void *context, const struct event *event), void *context)
{
    writer->diversion = takes;
    writer->diversion_context = context;
}

void trace_writer_event(struct trace_writer *writer, const struct event *event)
{
    if (writer->diversion && writer->diversion(writer->diversion_context, event))
        return;
    if (writer->failure || !is_well_formed(writer, event)) {
        trace_writer_lost(writer, 1, "they referred to something undefined");
        return;
    }
    struct lane *lane = lane_for(writer, event);
    if (!lane) {
        writer_fail(writer, error_no_memory());
        writer->lost++;
        return;
    }
    struct event *kept = &lane->events.items[lane->events.count];
    *kept = *event;
    kept->start = time_clamp(event->start);
    kept->duration = time_add(kept->start, MAX(event->duration, 0)) - kept->start;
    if (is_bare_span(kept) && extend_observed(lane, kept))
        return;
    if (++lane->events.count == CHUNK_EVENTS_WANTED)
        write_lane(writer, lane);
}

void trace_writer_flush(struct trace_writer *writer)
{
    if (writer->lost != writer->lost_when_flushed && !writer->failure)
        writer_record_lost(writer);
    writer->lost_when_flushed = writer->lost;
    write_definitions(writer);
    VECTOR_EACH (lane, &writer->lanes)
        write_lane(writer, lane);
}

size_t trace_writer_footprint(const struct trace_writer *writer)
{
    size_t slots = writer->texts.ids.capacity + writer->symbols.ids.capacity +
                   writer->frames.ids.capacity + writer->args.ids.capacity +
                   writer->last_words.capacity;
    return slots * sizeof(struct map_entry) + writer->lanes.capacity * sizeof(struct lane) +
           writer->sink.index.headers.capacity * sizeof(struct chunk_header) +
           writer->dictionary.capacity + writer->metadata.capacity + writer->args_contents.capacity;
}

const struct error *trace_writer_failure(const struct trace_writer *writer)
{
    return writer->failure;
}

static struct error *write_ending(struct trace_writer *writer, size_t metadata_from)
{
    size_t size = writer->metadata.size;
    if (writer->lost)
        writer_record_lost(writer);
    struct error *error = write_records(writer, CHUNK_METADATA, &writer->metadata, metadata_from);
    writer->metadata.size = size;
    return error ? error : sink_write_end(&writer->sink);
}

/** Gives up ever more of the last chunks, until the metadata and the count of lost events fit. */
static void end_after_failure(struct trace_writer *writer)
{
    uint64_t whole_size = writer->sink.size;
    for (uint64_t room = 0;; room = MAX(2 * room, 512)) {
        if (!sink_give_back(&writer->sink, whole_size - MIN(room, whole_size), &writer->lost))
            return;
        bool last_chance = !writer->sink.index.headers.count;
        SCOPED(error) struct error *error = write_ending(writer, 0);
        if (!error || last_chance)
            break;
    }
    writer_fail(writer, sink_trim(&writer->sink));
}

struct error *trace_writer_close(struct trace_writer *writer)
{
    trace_writer_flush(writer);
    if (!writer->failure)
        writer_fail(writer, write_ending(writer, writer->metadata_written));
    if (writer->failure)
        end_after_failure(writer);
    writer_fail(writer, sink_close(&writer->sink));
    struct error *failure = TAKE(writer->failure);
    trace_writer_abandon(writer);
    return failure;
}

void trace_writer_abandon(struct trace_writer *writer)
{
    if (!writer)
        return;
    sink_free(&writer->sink);
    error_free(writer->failure);
    buffer_free(&writer->lost_reason);
    event_codec_free(&writer->codec);
    VECTOR_EACH (lane, &writer->lanes)
        vector_free(&lane->events);
    vector_free(&writer->lanes);
    interner_free(&writer->texts);
    interner_free(&writer->symbols);
    interner_free(&writer->frames);
    interner_free(&writer->args);
    buffer_free(&writer->dictionary);
    buffer_free(&writer->args_contents);
    vector_free(&writer->args_ends);
    VECTOR_EACH (listing, &writer->listings)
        buffer_free(&listing->record);
    vector_free(&writer->listings);
    buffer_free(&writer->metadata);
    map_free(&writer->last_words);
    buffer_free(&writer->record);
    free(writer);
}
