// A survey finds the lanes, how rare each name is and which levels are worth keeping. A second
// reading, which needs all that, cuts the blocks and fills the levels.
#include "analysis/timeline/build.h"

#include <math.h>

#include "analysis/timeline/placer.h"
#include "analysis/timeline/stored.h"
#include "base/keyed.h"
#include "trace/counters.h"
#include "trace/members.h"

// The finest level kept may take this share of the size of its events, and each further one a share
// of the one before. A finer first level would grow the file; a coarser one would slow its tiles.
#define FIRST_LEVEL_SHARE 0.08
#define NEXT_LEVEL_SHARE (1.0 / 7)
#define MERGED_SLICE_BYTES 1.7
#define EXACT_SLICE_BYTES 8.0
#define MOST_EVENT_BYTES 6.0 // beyond this, finer levels would cost more time than they save

enum {
    FEW_SLICES = 1024,
    EVENTS_BETWEEN_REPORTS = 1 << 16,
    NEVER = 64, // a level above all others
};

struct last_span {
    int64_t start, end;
    int joins; // the level from which it is merged with the span before
};

/** A lane in the making. */
struct draft {
    struct lane lane;
    struct placer placer;
    VECTOR(struct last_span) last_in_row;
    // By level: how many events are first merged with the one before, and with either neighbour.
    uint64_t joining[NEVER + 1], leaving_exact[NEVER + 1];

    VECTOR(struct merger) mergers; // by level
    uint32_t *name_counts;         // since the last list of names
    size_t block_events;
    int64_t last_start;
};

/** The building of the lanes of one selection. */
struct build {
    const struct trace *trace;
    struct work_meter *meter;
    double event_bytes;
    uint64_t *blobs; // so far
    uint32_t added_to_series;
    VECTOR(struct draft) drafts;
    struct map lane_numbers; // by type and series; from 1
    size_t lane_of_kind[EVENT_KIND_COUNT];
};

static void scoped_build(struct build *build)
{
    VECTOR_EACH (draft, &build->drafts) {
        lane_free(&draft->lane);
        scoped_placer(&draft->placer);
        vector_free(&draft->last_in_row);
        VECTOR_EACH (merger, &draft->mergers)
            merger_free(merger);
        vector_free(&draft->mergers);
        free(draft->name_counts);
    }
    vector_free(&build->drafts);
    map_free(&build->lane_numbers);
}

/** NULL when out of memory. */
static struct draft *find_draft(struct build *build, const struct event *event)
{
    if (build->lane_of_kind[event->kind])
        return &build->drafts.items[build->lane_of_kind[event->kind] - 1];
    struct lane lane = {
        .trace = build->trace,
        .type = lane_type_of(build->trace->tracks.items[event->track].type, event->kind),
        .track = event->track,
        .series = lane_series_of(build->trace, event) + build->added_to_series,
        .end = -TIMELINE_LIMIT,
    };
    struct draft *draft =
        keyed_item(&build->drafts, &build->lane_numbers, map_pair(lane.type, lane.series),
                   (struct draft){.lane = lane});
    if (draft && !lane_is_counter(&lane))
        build->lane_of_kind[event->kind] = draft - build->drafts.items + 1;
    return draft;
}

static bool count_name(struct lane *lane, const struct event *event)
{
    struct lane_name name = {name_id_of(event), .kind = event->kind};
    struct lane_name *known =
        keyed_item(&lane->names, &lane->name_ids, name_key(name.id, name.kind), name);
    if (known)
        known->count++;
    return known;
}

static bool count_merge(struct draft *draft, const struct span *span)
{
    while (draft->last_in_row.count <= span->row)
        if (!vector_push(&draft->last_in_row, (struct last_span){INT64_MIN / 2, 0, NEVER}))
            return false;
    struct last_span *last = &draft->last_in_row.items[span->row];
    uint64_t bits =
        (last->start ^ span->start) | (last->end - last->start) | (span->end - span->start);
    int joins = bits ? 64 - __builtin_clzll(bits) : 0;
    draft->joining[joins]++;
    draft->leaving_exact[MIN(joins, last->joins)]++;
    *last = (struct last_span){span->start, span->end, joins};
    return true;
}

static struct error *survey(struct build *build, struct draft *draft, const struct event *event)
{
    struct lane *lane = &draft->lane;
    struct span span = span_of(build->trace, event);
    if (!placer_place(&draft->placer, lane, &span)) {
        lane->too_deep += !lane_is_counter(lane);
        return NULL;
    }
    if (lane_is_counter(lane)) {
        lane->low = lane->events ? fmin(lane->low, span.reading) : span.reading;
        lane->high = lane->events ? fmax(lane->high, span.reading) : span.reading;
    }
    lane->events++;
    lane->rows = MAX(lane->rows, span.row + 1U);
    lane->end = MAX(lane->end, span.end);
    bool counted = count_name(lane, event) && count_merge(draft, &span);
    return counted && !draft->placer.failed ? NULL : error_no_memory();
}

static int rarest_first(const void *left, const void *right)
{
    const struct lane_name *a = left, *b = right;
    if (a->count != b->count)
        return COMPARE(a->count, b->count);
    return a->id != b->id ? COMPARE(a->id, b->id) : COMPARE(a->kind, b->kind);
}

static bool choose_levels(struct lane *lane, struct draft *draft, double event_bytes)
{
    VECTOR_EACH (last, &draft->last_in_row)
        draft->leaving_exact[last->joins]++;
    uint64_t slices = lane->events, exact = lane->events, kept = lane->events;
    double allowed = FIRST_LEVEL_SHARE * MIN(event_bytes, MOST_EVENT_BYTES) * (double)lane->events;
    for (int bits = 0; bits <= TILE_MAX_LEVEL && kept > FEW_SLICES; bits++) {
        slices -= draft->joining[bits];
        exact -= draft->leaving_exact[bits];
        double bytes =
            MERGED_SLICE_BYTES * (double)(slices - exact) + EXACT_SLICE_BYTES * (double)exact;
        if (lane_is_counter(lane))
            bytes = EXACT_SLICE_BYTES * (double)slices;
        if (bytes > allowed)
            continue;
        if (!vector_push(&lane->levels, (struct level){.bits = bits}) ||
            !vector_push(&draft->mergers, merger_new(lane, bits)))
            return false;
        kept = slices;
        allowed = bytes * NEXT_LEVEL_SHARE;
    }
    return true;
}

static bool prepare(struct lane *lane, struct draft *draft, double event_bytes)
{
    vector_sort(&lane->names, rarest_first);
    draft->placer.rows.count = 0;
    draft->placer.reading = 0;
    draft->name_counts = calloc(lane->names.count + 1, sizeof(*draft->name_counts));
    return draft->name_counts && lane_index_names(lane) &&
           (lane->type == LANE_FLOWS || choose_levels(lane, draft, event_bytes));
}

static int by_name(const void *left, const void *right)
{
    const struct name_count *a = left, *b = right;
    return COMPARE(a->name, b->name);
}

static void close_name_list(struct lane *lane, struct draft *draft)
{
    if (!lane->blocks.count)
        return;
    struct block *block = &lane->blocks.items[name_list_of(lane->blocks.count - 1)];
    vector_sort(&block->names, by_name);
    VECTOR_EACH (entry, &block->names) {
        entry->count = draft->name_counts[entry->name];
        draft->name_counts[entry->name] = 0;
    }
}

static bool add_to_block(struct lane *lane, struct draft *draft, const struct span *span)
{
    struct block *block = vector_last(&lane->blocks);
    for (int type = 0; type < KEY_TYPE_COUNT; type++) {
        uint64_t key = span_key(span, type);
        if (key && (!block->keys[type].low || key < block->keys[type].low))
            block->keys[type].low = key;
        block->keys[type].high = MAX(block->keys[type].high, key);
    }
    block->rows = MAX(block->rows, span->row + 1U);
    draft->block_events++;
    struct block *list = &lane->blocks.items[name_list_of(lane->blocks.count - 1)];
    return draft->name_counts[span->name]++ ||
           vector_push(&list->names, (struct name_count){span->name, 0});
}

/** About two tiles wide: each tile decodes whole pages, and smaller ones compress worse. */
static bool fills_page(const struct merger *merger)
{
    return merger->done.all.count >= MIN(MAX(512 * merger->rows, 1024), 4096);
}

/** Writes what each level has finished before `time`, if that fills a page or is the `last`. */
static struct error *write_pages(struct build *build, struct draft *draft, int64_t time, bool last)
{
    struct lane *lane = &draft->lane;
    VECTOR_EACH (merger, &draft->mergers) {
        if (!last && !fills_page(merger))
            break;
        merger_finish_before(merger, time);
        if (merger < vector_last(&draft->mergers))
            VECTOR_EACH (slice, &merger->done.all)
                merger_add(merger + 1, slice);
        struct level *level = &lane->levels.items[merger - draft->mergers.items];
        struct page page = {.blob = (*build->blobs)++};
        SCOPED(buffer) struct buffer bytes = {0};
        page_encode(lane, level->bits, &merger->done, &page, &bytes);
        merger->done.all.count = 0;
        if (merger->failed || bytes.failed || !vector_push(&level->pages, page))
            return error_no_memory();
        struct error *error =
            derived_put(build->trace, page_key(page.blob), bytes.data, bytes.size);
        if (error)
            return error;
    }
    return NULL;
}

static struct error *fill(struct build *build, struct draft *draft, const struct event *event)
{
    struct lane *lane = &draft->lane;
    struct span span = span_of(build->trace, event);
    if (!lane->blocks.count ||
        (draft->block_events >= BLOCK_EVENTS && span.start > draft->last_start)) {
        if (name_list_of(lane->blocks.count) == lane->blocks.count)
            close_name_list(lane, draft);
        draft->block_events = 0;
        if (!vector_push(&lane->blocks, (struct block){.start = span.start}))
            return error_no_memory();
        placer_save(&draft->placer, vector_last(&lane->blocks));
    }
    draft->last_start = span.start;
    const uint64_t *name = map_find(&lane->name_ids, name_key(name_id_of(event), event->kind));
    if (!placer_place(&draft->placer, lane, &span) || !name)
        return NULL;
    span.name = *name;
    if (draft->placer.failed || !add_to_block(lane, draft, &span))
        return error_no_memory();
    if (!draft->mergers.count)
        return NULL;
    merger_add_span(draft->mergers.items, &span);
    return fills_page(draft->mergers.items) ? write_pages(build, draft, span.start, false) : NULL;
}

static bool goes_on(struct work_meter *meter)
{
    if (++meter->done % EVENTS_BETWEEN_REPORTS || !meter->progress.report)
        return true;
    double done = (double)meter->done / (2 * (double)meter->total + 1);
    return meter->progress.report(meter->progress.context, MIN(done, 1));
}

static inline struct error *read_all(struct build *build, struct selection selection,
                                     struct error *(*visit)(struct build *, struct draft *,
                                                            const struct event *))
{
    SCOPED(cursor) struct cursor *events = cursor_open(build->trace, selection);
    for (const struct event *event; (event = cursor_next(events));) {
        if (event->kind == EVENT_COUNTER && counter_is_detail(build->trace, event))
            continue;
        struct draft *draft = find_draft(build, event);
        struct error *error = draft ? visit(build, draft, event) : error_no_memory();
        if (error)
            return error;
        if (!goes_on(build->meter))
            return error_new(ERROR_FAILED, "the timeline was cancelled");
    }
    return cursor_failure(events);
}

static struct error *build_selection(struct build start, struct selection selection,
                                     struct lanes *lanes)
{
    SCOPED(build) struct build build = start;
    struct error *error = read_all(&build, selection, survey);
    VECTOR_EACH (draft, &build.drafts)
        if (!error && !prepare(&draft->lane, draft, build.event_bytes))
            error = error_no_memory();
    if (error || (error = read_all(&build, selection, fill)))
        return error;
    VECTOR_EACH (draft, &build.drafts) {
        struct lane *lane = &draft->lane;
        if (!lane->events)
            continue;
        close_name_list(lane, draft);
        if ((error = write_pages(&build, draft, INT64_MAX, true)))
            return error;
        if (!vector_push(&lanes->all, *lane))
            return error_no_memory();
        *lane = (struct lane){0};
    }
    return NULL;
}

struct error *lanes_build(const struct trace *trace, struct work_meter *meter, struct lanes *lanes)
{
    uint64_t blobs = 0, allocations = KIND_BIT(EVENT_ALLOCATION);
    struct build build = {
        .trace = trace, .meter = meter, .event_bytes = trace_event_bytes(trace), .blobs = &blobs};
    struct error *error = NULL;
    for (uint32_t track = 0; track < trace->tracks.count && !error; track++)
        error = build_selection(build, select_tracks(&track, 1, DRAWN_KINDS & ~allocations), lanes);
    struct build reserved = build;
    reserved.added_to_series = MEMORY_SERIES_RESERVED;
    for (uint32_t process = 0; process < trace->processes.count && !error; process++) {
        struct selection selection = select_process(trace, process, allocations);
        error =
            build_selection(build, selection, lanes) ?: build_selection(reserved, selection, lanes);
    }
    return error ? error : directory_put(trace, lanes);
}
