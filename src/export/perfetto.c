// Slices of one Perfetto track must nest, so a span that does not goes to another lane: a track of
// the same name, which viewers merge with the first.
#include "export/perfetto.h"

#include <inttypes.h>

#include "base/keyed.h"
#include "export/export.h"

#define LANES_SEARCHED 32

struct lane {
    uint64_t uuid;
    VECTOR(int64_t) ends; // of its open slices
};

/** A launch has an arrow to each piece of its work. */
struct arrows {
    struct flow_ids ids;
    uint64_t given; // to work
    bool has_tail;
};

struct layout {
    struct perfetto perfetto;
    struct map used_ids; // by process and thread
    int32_t next_made_up;
    uint64_t last_flow;

    // Of the process at hand
    int32_t pid;
    uint64_t process_uuid;
    VECTOR(struct arrows) arrows;
    struct map arrows_by_link, flow_by_link;

    // Of the track at hand
    struct buffer name;
    VECTOR(struct lane) lanes;
    size_t next_spare_lane;
    struct map counter_by_symbol;
};

static void scoped_layout(struct layout *layout)
{
    scoped_output(&layout->perfetto.output);
    map_free(&layout->perfetto.named);
    map_free(&layout->used_ids);
    vector_free(&layout->arrows);
    map_free(&layout->arrows_by_link);
    map_free(&layout->flow_by_link);
    buffer_free(&layout->name);
    VECTOR_EACH (lane, &layout->lanes)
        vector_free(&lane->ends);
    vector_free(&layout->lanes);
    map_free(&layout->counter_by_symbol);
}

static void note_failure(struct layout *layout, bool failed)
{
    layout->perfetto.output.pending.failed |= failed;
}

/** Hosts and containers reuse ids, which Perfetto would take for one process or thread. */
static int32_t unique_id(struct layout *layout, bool is_thread, int64_t wanted)
{
    int32_t id = wanted > 0 && wanted < FIRST_MADE_UP_ID ? wanted : layout->next_made_up++;
    bool is_a_threads = map_find(&layout->used_ids, map_pair(true, id));
    bool is_others_pid =
        map_find(&layout->used_ids, map_pair(false, id)) && !(is_thread && id == layout->pid);
    if (is_a_threads || is_others_pid)
        id = layout->next_made_up++;
    note_failure(layout, !map_put(&layout->used_ids, map_pair(is_thread, id), 1));
    return id;
}

static struct error *count_arrows(struct layout *layout, uint32_t process)
{
    const struct trace *trace = layout->perfetto.trace;
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, LAUNCHED_KINDS));
    for (const struct event *work; (work = cursor_next(events));) {
        if (!work->link)
            continue;
        struct arrows *arrows =
            keyed_item(&layout->arrows, &layout->arrows_by_link, work->link, (struct arrows){0});
        if (!arrows)
            return error_no_memory();
        arrows->ids.count++;
    }
    VECTOR_EACH (arrows, &layout->arrows) {
        arrows->ids.first = layout->last_flow + 1;
        layout->last_flow += arrows->ids.count;
    }
    return cursor_failure(events);
}

static struct flow_ids flows_of(struct layout *layout, const struct event *event)
{
    if (event->kind == EVENT_FLOW) {
        uint64_t *id = map_slot(&layout->flow_by_link, event->link);
        note_failure(layout, !id);
        if (id && !*id)
            *id = ++layout->last_flow;
        return (struct flow_ids){id ? *id : 0, 1};
    }
    const uint64_t *number = event_is(event, API_KINDS | LAUNCHED_KINDS)
                                 ? map_find(&layout->arrows_by_link, event->link)
                                 : NULL;
    if (!number)
        return (struct flow_ids){0};
    struct arrows *arrows = &layout->arrows.items[*number - 1];
    if (event_is(event, LAUNCHED_KINDS))
        return (struct flow_ids){arrows->ids.first + arrows->given++, 1};
    bool is_first = !arrows->has_tail;
    arrows->has_tail = true;
    return is_first ? arrows->ids : (struct flow_ids){0};
}

static void end_slices(struct layout *layout, struct lane *lane, int64_t until)
{
    while (lane->ends.count && *vector_last(&lane->ends) <= until)
        perfetto_end_slice(&layout->perfetto, lane->uuid, lane->ends.items[--lane->ends.count]);
}

/** A kernel that runs during another is not a part of it. */
static bool fits(struct layout *layout, struct lane *lane, const struct event *event)
{
    end_slices(layout, lane, event->start);
    return !lane->ends.count ||
           (!event_is(event, LAUNCHED_KINDS) && *vector_last(&lane->ends) >= event_end(event));
}

/** NULL when out of memory. */
static struct lane *add_lane(struct layout *layout, const struct trace_track *track)
{
    struct perfetto *perfetto = &layout->perfetto;
    const char *name = buffer_string(&layout->name);
    struct lane lane = {0};
    if (track->type != TRACK_THREAD)
        lane.uuid = perfetto_add_track(perfetto, layout->process_uuid, name, false);
    else if (layout->lanes.count)
        lane.uuid = perfetto_add_track(perfetto, layout->lanes.items[0].uuid, name, false);
    else
        lane.uuid =
            perfetto_add_thread(perfetto, layout->pid, unique_id(layout, true, track->id), name);
    return vector_push(&layout->lanes, lane) ? vector_last(&layout->lanes) : NULL;
}

static struct lane *find_lane(struct layout *layout, const struct event *event)
{
    struct lane *lanes = layout->lanes.items;
    size_t count = layout->lanes.count;
    for (size_t i = 0; i < MIN(count, LANES_SEARCHED); i++)
        if (fits(layout, &lanes[i], event))
            return &lanes[i];
    for (size_t i = 0; count > LANES_SEARCHED && i < LANES_SEARCHED; i++) {
        struct lane *spare = &lanes[layout->next_spare_lane++ % count];
        if (fits(layout, spare, event))
            return spare;
    }
    return add_lane(layout, &layout->perfetto.trace->tracks.items[event->track]);
}

static bool add_counter(struct layout *layout, const struct event *event)
{
    const struct trace *trace = layout->perfetto.trace;
    uint64_t *uuid = map_slot(&layout->counter_by_symbol, event->symbol);
    if (!uuid)
        return false;
    if (!*uuid) {
        SCOPED(buffer) struct buffer name = {0};
        if (trace->tracks.items[event->track].device != UNKNOWN)
            buffer_printf(&name, "GPU %d ", trace->tracks.items[event->track].device);
        buffer_text(&name, trace->symbols.items[event->symbol].name);
        *uuid =
            perfetto_add_track(&layout->perfetto, layout->process_uuid, buffer_string(&name), true);
    }
    perfetto_add_event(&layout->perfetto, *uuid, event, (struct flow_ids){0});
    return true;
}

static bool add_event(struct layout *layout, const struct event *event)
{
    if (event->kind == EVENT_COUNTER)
        return add_counter(layout, event);
    struct lane *lane = find_lane(layout, event);
    if (!lane)
        return false;
    perfetto_add_event(&layout->perfetto, lane->uuid, event, flows_of(layout, event));
    return event_is(event, PERFETTO_INSTANT_KINDS) || vector_push(&lane->ends, event_end(event));
}

static void name_track(const struct trace_track *track, struct buffer *name)
{
    name->size = 0;
    if (track->device != UNKNOWN)
        buffer_printf(name, "GPU %d ", track->device);
    if (track->type == TRACK_STREAM)
        buffer_printf(name, "stream %" PRId64, track->id);
    else if (*track->name)
        buffer_text(name, track->name);
    else
        buffer_text(name, track->type == TRACK_THREAD ? "thread" : "steps");
}

static struct error *write_track(struct layout *layout, uint32_t track)
{
    const struct trace *trace = layout->perfetto.trace;
    name_track(&trace->tracks.items[track], &layout->name);
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_tracks(&track, 1, TIMELINE_KINDS));
    for (const struct event *event; (event = cursor_next(events));) {
        note_failure(layout, !add_event(layout, event) || layout->name.failed);
        struct error *error = output_drain(&layout->perfetto.output);
        if (error)
            return error;
    }
    VECTOR_EACH (lane, &layout->lanes) {
        end_slices(layout, lane, INT64_MAX);
        vector_free(&lane->ends);
    }
    layout->lanes.count = 0;
    map_free(&layout->counter_by_symbol);
    return cursor_failure(events);
}

static struct error *write_process(struct layout *layout, uint32_t id)
{
    const struct trace *trace = layout->perfetto.trace;
    const struct trace_process *process = &trace->processes.items[id];
    layout->name.size = 0;
    if (process->rank != UNKNOWN)
        buffer_printf(&layout->name, "rank %d: ", process->rank);
    buffer_text(&layout->name, process->command);
    layout->pid = unique_id(layout, false, process->pid);
    layout->process_uuid =
        perfetto_add_process(&layout->perfetto, layout->pid, buffer_string(&layout->name));

    layout->arrows.count = 0;
    map_free(&layout->arrows_by_link);
    map_free(&layout->flow_by_link);
    struct error *error = count_arrows(layout, id);
    VECTOR_EACH (track, &trace->parts.items[id].tracks)
        error = error ? error : write_track(layout, *track);
    return error;
}

/** Timestamps have no sign, and GPU work may begin before the window. */
static struct error *find_epoch(const struct trace *trace, int64_t *epoch)
{
    *epoch = trace->window.start;
    struct error *error = NULL;
    for (uint32_t track = 0; !error && track < trace->tracks.count; track++) {
        struct selection early = select_tracks(&track, 1, TIMELINE_KINDS);
        early.end = *epoch;
        SCOPED(cursor) struct cursor *events = cursor_open(trace, early);
        const struct event *first = cursor_next(events);
        *epoch = first ? first->start : *epoch;
        error = cursor_failure(events);
    }
    return error;
}

struct error *export_perfetto(const struct trace *trace, struct export_request request)
{
    SCOPED(layout)
    struct layout layout = {.perfetto = {.trace = trace}, .next_made_up = FIRST_MADE_UP_ID};
    struct error *error = output_open(&layout.perfetto.output, request.fd, request.path, false);
    error = error ? error : find_epoch(trace, &layout.perfetto.epoch);
    for (uint32_t id = 0; !error && id < trace->processes.count; id++)
        if (export_takes(request, &trace->processes.items[id]))
            error = write_process(&layout, id);
    return error ? error : output_finish(&layout.perfetto.output);
}
