#include "trace/clip.h"

#include <math.h>

#include "base/bytes.h"
#include "base/keyed.h"
#include "trace/cursor.h"
#include "trace/storage.h"

struct clip {
    const struct trace *trace;
    struct trace_writer *writer;
    // The writer's ids by the trace's, or 0 until first used: only what is kept gets copied.
    uint32_t *symbols, *frames, *args;
    VECTOR(uint32_t) new_frames;

    struct clip_window window;  // of the process at hand
    struct clip_window earlier; // its window before that one, or zeros
    bool has_later;
    struct map launches; // link -> whether it is kept
    VECTOR(struct event) same_start;
    int64_t shift;
};

static uint32_t copy_symbol(struct clip *clip, uint32_t id)
{
    if (id && !clip->symbols[id])
        clip->symbols[id] = trace_writer_symbol(clip->writer, &clip->trace->symbols.items[id]);
    return clip->symbols[id];
}

static uint32_t copy_args(struct clip *clip, uint32_t id)
{
    const struct arg_list *args = &clip->trace->args.items[id];
    if (id && !clip->args[id])
        clip->args[id] = trace_writer_args(clip->writer, args->items, args->count);
    return clip->args[id];
}

/** new_frames has room for the deepest stack. */
static uint32_t copy_stack(struct clip *clip, uint32_t id)
{
    const struct stack_frame *frames = clip->trace->frames.items;
    for (uint32_t at = id; at && !clip->frames[at]; at = frames[at].caller)
        clip->new_frames.items[clip->new_frames.count++] = at;
    while (clip->new_frames.count) {
        uint32_t at = clip->new_frames.items[--clip->new_frames.count];
        struct stack_frame frame = {copy_symbol(clip, frames[at].symbol),
                                    clip->frames[frames[at].caller]};
        clip->frames[at] = trace_writer_stack(clip->writer, frame);
    }
    return clip->frames[id];
}

static void copy_metadata(struct clip *clip)
{
    const struct trace *trace = clip->trace;
    VECTOR_EACH (host, &trace->hosts)
        trace_writer_host(clip->writer, host);
    VECTOR_EACH (anchor, &trace->anchors)
        trace_writer_anchor(clip->writer, anchor);
    VECTOR_EACH (process, &trace->processes) {
        struct trace_process copy = *process;
        copy.args = copy_args(clip, copy.args);
        trace_writer_process(clip->writer, &copy);
    }
    VECTOR_EACH (device, &trace->devices) {
        struct trace_device copy = *device;
        copy.args = copy_args(clip, copy.args);
        trace_writer_device(clip->writer, &copy);
    }
    VECTOR_EACH (track, &trace->tracks)
        trace_writer_track(clip->writer, track);
    VECTOR_EACH (source, &trace->sources)
        trace_writer_source(clip->writer, source);
    VECTOR_EACH (repair, &trace->repairs)
        trace_writer_repair(clip->writer, repair);
    VECTOR_EACH (category, &trace->categories)
        trace_writer_category(clip->writer, category);
    if (trace->lost)
        trace_writer_lost(clip->writer, trace->lost, trace->lost_reason);
}

/** Cutting makes nested spans equal, and the writer wants the inner of those first. */
static void write_same_start(struct clip *clip)
{
    for (size_t i = clip->same_start.count; i-- > 0;)
        if (clip->same_start.items[i].duration)
            trace_writer_event(clip->writer, &clip->same_start.items[i]);
    VECTOR_EACH (event, &clip->same_start)
        if (!event->duration)
            trace_writer_event(clip->writer, event);
    clip->same_start.count = 0;
}

static bool keep(struct clip *clip, struct event event)
{
    if (clip->same_start.count && clip->same_start.items[0].start != event.start)
        write_same_start(clip);
    event.symbol = copy_symbol(clip, event.symbol);
    event.site = copy_symbol(clip, event.site);
    event.stack = copy_stack(clip, event.stack);
    event.args = copy_args(clip, event.args);
    return vector_push(&clip->same_start, event);
}

static bool starts_within(const struct event *event, struct clip_window window)
{
    return event->start >= window.start && event->start < window.end;
}

bool clip_overlaps(const struct event *event, struct clip_window window)
{
    return starts_within(event, window) ||
           MAX(event->start, window.start) < MIN(event_end(event), window.end);
}

struct event clip_cut(struct event event, struct clip_window window)
{
    int64_t end = event_end(&event);
    event.flags |= (event.start < window.start ? EVENT_OPEN_START : 0) |
                   (end > window.end ? EVENT_OPEN_END : 0);
    event.start = MAX(event.start, window.start);
    event.duration = MIN(end, window.end) - event.start;
    return event;
}

static struct error *find_launches(struct clip *clip, uint32_t process)
{
    map_free(&clip->launches);
    SCOPED(cursor)
    struct cursor *calls =
        cursor_open(clip->trace, select_process(clip->trace, process, API_KINDS));
    for (const struct event *call; (call = cursor_next(calls));) {
        if (!call->link)
            continue;
        uint64_t *kept = map_slot(&clip->launches, call->link);
        if (!kept)
            return error_no_memory();
        *kept |= clip_overlaps(call, clip->window) && !clip_overlaps(call, clip->earlier);
    }
    return cursor_failure(calls);
}

static bool keeps_work(const struct clip *clip, const struct event *work, bool kept_earlier)
{
    const uint64_t *launch_kept = map_find(&clip->launches, work->link);
    if (launch_kept)
        return *launch_kept;
    return starts_within(work, clip->window) && (kept_earlier || !clip->launches.count);
}

/** Repeats at `time` the last reading of each counter before it, or says that it is unknown. */
static struct error *carry_counters(struct clip *clip, uint32_t track, int64_t time, bool is_known)
{
    struct selection earlier = select_tracks(&track, 1, KIND_BIT(EVENT_COUNTER));
    earlier.end = time - 1;
    SCOPED(cursor) struct cursor *readings = cursor_open(clip->trace, earlier);
    SCOPED(map) struct map numbers = {0}; // in `last`, from 1, by symbol
    SCOPED(vector) VECTOR(struct event) last = {0};
    for (const struct event *reading; (reading = cursor_next(readings));) {
        struct event *known = keyed_item(&last, &numbers, reading->symbol, *reading);
        if (!known)
            return error_no_memory();
        *known = *reading;
    }
    VECTOR_EACH (reading, &last) {
        reading->start = time;
        if (!is_known) {
            reading->flags |= EVENT_REAL_VALUE;
            memcpy(&reading->value, &(double){NAN}, sizeof(reading->value));
        }
        if (!keep(clip, *reading))
            return error_no_memory();
    }
    return cursor_failure(readings);
}

static struct error *copy_track(struct clip *clip, uint32_t track, uint32_t destination)
{
    struct selection selection = select_tracks(&track, 1, ALL_KINDS);
    if (clip->has_later && clip->trace->tracks.items[track].type != TRACK_STREAM)
        selection.end = clip->window.end;
    if (clip->earlier.end)
        selection.start = clip->earlier.end;
    SCOPED(cursor) struct cursor *events = cursor_open(clip->trace, selection);
    bool kept_work = false;
    for (const struct event *event; (event = cursor_next(events));) {
        // A snapshot is taken after the last step, and its history leads up to it.
        struct event moved = *event;
        if (event->kind == EVENT_SNAPSHOT && !clip->has_later) {
            moved.start = MIN(event->start, clip->window.end - 1);
            event = &moved;
        }
        bool launched = event_is(event, LAUNCHED_KINDS);
        if (!(launched ? keeps_work(clip, event, kept_work) : clip_overlaps(event, clip->window)))
            continue;
        kept_work |= event_is(event, GPU_WORK_KINDS);
        struct event copy = launched ? *event : clip_cut(*event, clip->window);
        copy.track = destination;
        copy.start = time_add(copy.start, clip->shift);
        if (!keep(clip, copy))
            return error_no_memory();
    }
    write_same_start(clip);
    return cursor_failure(events);
}

static struct error *copy_window(struct clip *clip, uint32_t process)
{
    struct error *error = find_launches(clip, process);
    VECTOR_EACH (track, &clip->trace->parts.items[process].tracks) {
        if (!error)
            error = carry_counters(clip, *track, clip->window.start, true)
                        ?: copy_track(clip, *track, *track);
        if (!error && clip->has_later)
            error = carry_counters(clip, *track, clip->window.end, false);
        write_same_start(clip);
    }
    return error;
}

static struct error *copy_events(struct clip *clip, const struct clip_plan *plans, size_t count)
{
    struct trace_window hull = {INT64_MAX, INT64_MIN, clip->trace->window.note};
    for (uint32_t process = 0; process < MIN(count, clip->trace->processes.count); process++) {
        clip->earlier = (struct clip_window){0};
        VECTOR_EACH (window, &plans[process].windows) {
            if (window->start >= window->end)
                continue;
            clip->window = *window;
            clip->has_later = window != vector_last(&plans[process].windows);
            hull.start = MIN(hull.start, window->start);
            hull.end = MAX(hull.end, window->end);
            struct error *error = copy_window(clip, process);
            if (error)
                return error;
            clip->earlier = *window;
        }
    }
    if (hull.start > hull.end)
        hull.start = hull.end = 0;
    trace_writer_window(clip->writer, &hull);
    return NULL;
}

static void scoped_clip(struct clip *clip)
{
    free(clip->symbols);
    free(clip->frames);
    free(clip->args);
    vector_free(&clip->new_frames);
    map_free(&clip->launches);
    vector_free(&clip->same_start);
}

static struct error *allocate_ids(struct clip *clip)
{
    const struct trace *trace = clip->trace;
    clip->symbols = calloc(trace->symbols.count, sizeof(*clip->symbols));
    clip->frames = calloc(trace->frames.count, sizeof(*clip->frames));
    clip->args = calloc(trace->args.count, sizeof(*clip->args));
    if (!clip->symbols || !clip->frames || !clip->args ||
        !vector_reserve(&clip->new_frames, trace->frames.count))
        return error_no_memory();
    return NULL;
}

static struct error *begin_copy(struct clip *clip)
{
    struct error *error = allocate_ids(clip);
    if (!error)
        copy_metadata(clip);
    return error;
}

static int by_start(const void *left, const void *right)
{
    const struct clip_window *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

size_t clip_windows_join(struct clip_window *windows, size_t count)
{
    if (!count)
        return 0;
    qsort(windows, count, sizeof(*windows), by_start);
    struct clip_window *last = windows;
    for (size_t i = 1; i < count; i++) {
        if (windows[i].start > last->end)
            *++last = windows[i];
        last->end = MAX(last->end, windows[i].end);
    }
    return last - windows + 1;
}

struct error *trace_clip_by_plans(const char *path, const struct clip_plan *plans, size_t count,
                                  struct trace_writer *writer)
{
    SCOPED(trace) struct trace *trace = NULL;
    struct error *error = trace_open(&path, 1, &trace);
    if (error)
        return error;
    SCOPED(clip) struct clip clip = {.trace = trace, .writer = writer};
    return (error = begin_copy(&clip)) ? error : copy_events(&clip, plans, count);
}

struct error *trace_clip(const char *path, const struct clip_window *windows, size_t count,
                         struct trace_writer *writer)
{
    SCOPED(memory) struct clip_plan *plans = calloc(count + 1, sizeof(*plans));
    for (size_t i = 0; plans && i < count; i++)
        plans[i] = (struct clip_plan){{(struct clip_window *)&windows[i], 1, 1}};
    return plans ? trace_clip_by_plans(path, plans, count, writer) : error_no_memory();
}

/** The copy is a finished file with times of its own, so it must say what it was made from. */
static struct error *copy_caveats(const struct trace *trace, struct trace_writer *writer)
{
    VECTOR_EACH (file, &trace->storage->files)
        if (!file->complete)
            trace_writer_repair(
                writer, &(struct trace_repair){
                            file->path, REPAIR_KIND_TRUNCATED,
                            "the file was cut short; read up to its last whole chunk", 1, UNKNOWN});
    SCOPED(buffer) struct buffer note = {0};
    if (trace->part)
        buffer_printf(&note, "a part of another trace (%s)%s", trace->part,
                      *trace->window.note ? "; " : "");
    buffer_text(&note, trace->window.note);
    trace_writer_window(writer, &(struct trace_window){trace->window.start, trace->window.end,
                                                       buffer_string(&note)});
    return note.failed ? error_no_memory() : NULL;
}

struct error *trace_copy(const struct trace *trace, struct trace_writer *writer)
{
    SCOPED(clip) struct clip clip = {.trace = trace, .writer = writer};
    struct error *error = begin_copy(&clip);
    for (uint32_t track = 0; !error && track < trace->tracks.count; track++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_tracks(&track, 1, ALL_KINDS));
        for (const struct event *event; (event = cursor_next(events));)
            if (!keep(&clip, *event))
                return error_no_memory();
        write_same_start(&clip);
        error = cursor_failure(events);
    }
    return error ? error : copy_caveats(trace, writer);
}

static struct error *graft_process(struct clip *clip, uint32_t process, const struct graft *graft)
{
    struct error *error = find_launches(clip, process);
    VECTOR_EACH (track, &clip->trace->parts.items[process].tracks) {
        uint32_t place = graft->place_track(graft->context, &clip->trace->tracks.items[*track]);
        if (!error && place != GRAFT_NOWHERE)
            error = copy_track(clip, *track, place);
    }
    return error;
}

struct error *trace_graft(const struct trace *trace, struct trace_writer *writer,
                          const struct graft *graft)
{
    SCOPED(clip)
    struct clip clip = {
        .trace = trace,
        .writer = writer,
        .window = {time_add(graft->window.start, -graft->shift),
                   time_add(graft->window.end, -graft->shift)},
        .shift = graft->shift,
    };
    struct error *error = allocate_ids(&clip);
    if (error)
        return error;
    VECTOR_EACH (device, &trace->devices)
        trace_writer_device(writer, &(struct trace_device){graft->process, device->id, device->name,
                                                           copy_args(&clip, device->args)});
    for (uint32_t process = 0; !error && process < trace->processes.count; process++)
        error = graft_process(&clip, process, graft);
    return error;
}
