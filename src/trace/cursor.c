#include "trace/cursor.h"

#include <errno.h>

#include "trace/chunk_cache.h"
#include "trace/cut.h"
#include "trace/event_codec.h"

#define MAX_LOADED_EVENTS (1 << 24)

/** A loaded chunk with events still to give. */
struct run {
    struct event *events, *next, *end;
    const struct chunk_place *place;
    uint32_t *positions; // in the chunk, of a numbered selection's events; stored after them
};

struct waiting_chunk {
    const struct chunk_place *place;
    uint32_t track; // as the trace numbers it
};

struct cursor {
    const struct trace *trace;
    struct selection selection;
    VECTOR(struct waiting_chunk) waiting; // the earliest last
    int64_t waiting_start;
    VECTOR(struct run) heap;
    size_t loaded_events;
    struct chunk_reader chunk;
    struct event_codec codec;
    struct error *failure;
};

static int latest_first(const void *left, const void *right)
{
    const struct waiting_chunk *a = left, *b = right;
    return COMPARE(chunk_start(b->place), chunk_start(a->place));
}

static void look_ahead(struct cursor *cursor)
{
    cursor->waiting_start =
        cursor->waiting.count ? chunk_start(vector_last(&cursor->waiting)->place) : INT64_MAX;
}

struct cursor *cursor_open(const struct trace *trace, struct selection selection)
{
    SCOPED(cursor) struct cursor *cursor = calloc(1, sizeof(*cursor));
    if (!cursor)
        return NULL;
    selection.kinds &= ALL_KINDS;
    if (trace->cut) {
        selection.kinds &= trace->cut->kinds;
        if (selection.start > trace->cut->end || selection.end < trace->cut->start)
            selection.kinds = 0;
        selection.start = MAX(selection.start, trace->cut->start);
        selection.end = MIN(selection.end, trace->cut->end);
    }
    cursor->trace = trace;
    cursor->selection = selection;
    const struct trace_storage *storage = trace->storage;
    for (size_t i = 0; i < selection.track_count; i++) {
        uint32_t track = selection.tracks[i];
        const size_t *first = &storage->first_chunk[stored_track(trace, track)];
        for (size_t at = first[0]; at < first[1]; at++) {
            const struct chunk_place *place = &storage->chunks.items[at];
            if ((place->header.kinds & selection.kinds) && chunk_start(place) <= selection.end &&
                chunk_end(place) >= selection.start &&
                !vector_push(&cursor->waiting, (struct waiting_chunk){place, track}))
                return NULL;
        }
    }
    vector_sort(&cursor->waiting, latest_first);
    look_ahead(cursor);
    return TAKE(cursor);
}

struct cursor *cursor_open_chunk(const struct trace *trace, uint32_t track,
                                 const struct chunk_place *place)
{
    SCOPED(cursor) struct cursor *cursor = cursor_open(trace, select_tracks(NULL, 0, ALL_KINDS));
    if (!cursor || !vector_push(&cursor->waiting, (struct waiting_chunk){place, track}))
        return NULL;
    look_ahead(cursor);
    return TAKE(cursor);
}

static inline bool precedes(const struct run *a, const struct run *b)
{
    return event_order(a->next, b->next, COMPARE(a->place, b->place)) < 0;
}

static void sift_up(struct run *heap, size_t at)
{
    struct run moved = heap[at];
    for (; at && precedes(&moved, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = moved;
}

static void sift_down(struct run *heap, size_t count)
{
    for (size_t at = 0, child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &heap[at]))
            return;
        struct run parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

/** Gives the event the trace's ids and clock. False if it refers to something undefined. */
static bool translate(struct event *event, const struct chunk_place *place,
                      const struct trace_file *file)
{
    if (MAX(event->symbol, event->site) >= file->symbols.count ||
        event->stack > file->frame_count || event->args > file->args_count)
        return false;
    event->symbol = file->symbols.items[event->symbol];
    event->site = file->symbols.items[event->site];
    if (event->stack)
        event->stack = file->frames.count ? file->frames.items[event->stack - 1]
                                          : event->stack + file->frame_base;
    event->args += event->args ? file->args_base : 0;
    if (place->shift) {
        int64_t end = time_add(event_end(event), place->shift);
        event->start = time_add(event->start, place->shift);
        event->duration = end - event->start;
    }
    return true;
}

static bool is_selected(const struct event *event, const struct selection *selection)
{
    return event_is(event, selection->kinds) && event->start <= selection->end &&
           event_end(event) >= selection->start;
}

/** Fills `events` with all of the chunk's or, from a cache, those of the selected time. */
static struct error *read_events(struct cursor *cursor, const struct chunk_place *place,
                                 struct event *events, size_t *count)
{
    const struct selection *selection = &cursor->selection;
    struct chunk_cache *cache = selection->numbered ? NULL : selection->cache;
    if (cache && chunk_cache_copy(cache, place, selection->start, selection->end, events, count))
        return NULL;
    const struct trace_file *file = &cursor->trace->storage->files.items[place->file];
    // Opened for each chunk, as a folder may hold more files than a process may keep open.
    SCOPED(fd) int opened = -1;
    struct error *error = file->held_fd < 0 ? trace_file_open(file->path, &opened) : NULL;
    error = error
                ?: read_indexed_chunk(&cursor->chunk, MAX(opened, file->held_fd), file->path,
                                      place->offset, &place->header);
    if (error || (error = events_decode(&cursor->codec, &cursor->chunk, events)))
        return error;
    *count = place->header.count;
    for (struct event *event = events; event < events + *count; event++)
        if (!translate(event, place, file))
            return chunk_damaged(&cursor->chunk);
    if (cache)
        chunk_cache_add(cache, place, events, *count);
    return NULL;
}

/** A store goes on without a chunk that is damaged, or whose segment has been deleted since. */
static struct error *unless_store_survives(const struct trace *trace,
                                           const struct chunk_place *place, struct error *error)
{
    if (!trace->store || (error->code != ERROR_FORMAT && error->os_errno != ENOENT))
        return error;
    if (error->code == ERROR_FORMAT)
        trace->storage->damaged_file = place->file + 1;
    error_free(error);
    return NULL;
}

static struct error *load(struct cursor *cursor, struct waiting_chunk chunk)
{
    const struct chunk_place *place = chunk.place;
    const struct trace_cut *cut = cursor->trace->cut;
    if (cursor->loaded_events + place->header.count > MAX_LOADED_EVENTS)
        return error_new(ERROR_UNSUPPORTED,
                         "'%s' has over %d events in chunks that overlap in time; write it again "
                         "with each track in order of time",
                         cursor->trace->storage->files.items[place->file].path, MAX_LOADED_EVENTS);
    size_t position_size = cursor->selection.numbered ? sizeof(uint32_t) : 0, count = 0;
    SCOPED(memory)
    struct event *events = malloc(place->header.count * (sizeof(*events) + position_size));
    if (!events || !vector_reserve(&cursor->heap, cursor->heap.count + 1))
        return error_no_memory();
    struct error *error = read_events(cursor, place, events, &count);
    if (error)
        return unless_store_survives(cursor->trace, place, error);

    struct run run = {.next = events, .end = events, .place = place};
    run.positions = position_size ? (uint32_t *)(events + place->header.count) : NULL;
    for (struct event *event = events; event < events + count; event++) {
        if (!is_selected(event, &cursor->selection) ||
            (cut && !cut_keeps(cut, event->start, event_end(event))))
            continue;
        event->track = chunk.track;
        if (run.positions)
            run.positions[run.end - events] = event - events;
        if (run.end != event)
            *run.end = *event;
        run.end++;
    }
    if (run.end == events)
        return NULL;
    run.events = TAKE(events);
    cursor->loaded_events += place->header.count;
    cursor->heap.items[cursor->heap.count] = run;
    sift_up(cursor->heap.items, cursor->heap.count++);
    return NULL;
}

/** Steps past the event that was given last. */
static void advance(struct cursor *cursor)
{
    struct run *top = cursor->heap.items;
    if (++top->next == top->end) {
        cursor->loaded_events -= top->place->header.count;
        free(top->events);
        *top = cursor->heap.items[--cursor->heap.count];
    }
    sift_down(cursor->heap.items, cursor->heap.count);
}

const struct event *cursor_next(struct cursor *cursor)
{
    if (!cursor || cursor->failure)
        return NULL;
    if (cursor->heap.count)
        advance(cursor);
    while (cursor->heap.count ? cursor->waiting_start <= cursor->heap.items[0].next->start
                              : cursor->waiting.count > 0) {
        if ((cursor->failure = load(cursor, cursor->waiting.items[--cursor->waiting.count])))
            return NULL;
        look_ahead(cursor);
    }
    if (!cursor->heap.count)
        return NULL;
    // Cut only now that it has its place, so that spans come in the order that the whole gives.
    if (cursor->trace->cut)
        cut_apply(cursor->trace, cursor->heap.items[0].next);
    return cursor->heap.items[0].next;
}

int64_t cursor_event_id(const struct cursor *cursor)
{
    const struct run *run = cursor->heap.items;
    int64_t chunk = run->place - cursor->trace->storage->chunks.items;
    return chunk * MAX_CHUNK_EVENTS + run->positions[run->next - run->events] + 1;
}

struct error *cursor_failure(struct cursor *cursor)
{
    return cursor ? TAKE(cursor->failure) : error_no_memory();
}

void cursor_close(struct cursor *cursor)
{
    if (!cursor)
        return;
    VECTOR_EACH (run, &cursor->heap)
        free(run->events);
    vector_free(&cursor->heap);
    vector_free(&cursor->waiting);
    chunk_reader_free(&cursor->chunk);
    event_codec_free(&cursor->codec);
    error_free(cursor->failure);
    free(cursor);
}
