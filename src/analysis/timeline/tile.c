// Tiles as JSON.
#include "analysis/timeline/tile.h"

#include <inttypes.h>

#include "analysis/timeline/json.h"
#include "analysis/timeline/slices.h"
#include "base/intern.h"

#define RARE_SHARE 1000

enum {
    ROW,
    START,
    DURATION,
    NAME,
    COUNT,
    BUSY,
    RARE,
    SELF,
    MIN_VALUE,
    MAX_VALUE,
    LAST_VALUE,
    COLUMNS
};

static const char *const column_names[COLUMNS] = {
    "row", "start", "duration", "name", "count", "busy", "rare", "self", "min", "max", "last"};

/** One object of columns. */
struct entries {
    struct buffer columns[COLUMNS];
    int64_t row, start; // of the last entry
};

struct printer {
    struct inquiry *inquiry;
    struct buffer *out;
    struct entries exact, merged;
    struct interner name_ids;
    struct buffer names, kinds, short_names, communicates, scratch, key;
    const struct lane *lane;
    uint32_t *lane_names; // from 1, by the lane's own number
};

static void scoped_printer(struct printer *printer)
{
    for (int i = 0; i < COLUMNS; i++) {
        buffer_free(&printer->exact.columns[i]);
        buffer_free(&printer->merged.columns[i]);
    }
    interner_free(&printer->name_ids);
    buffer_free(&printer->names);
    buffer_free(&printer->kinds);
    buffer_free(&printer->short_names);
    buffer_free(&printer->communicates);
    buffer_free(&printer->scratch);
    buffer_free(&printer->key);
    free(printer->lane_names);
}

static uint32_t define_name(struct printer *printer, uint32_t name)
{
    const char *text = lane_name_text(printer->lane, name, &printer->scratch);
    const char *kind = lane_name_kind(printer->lane, name);
    printer->key.size = 0;
    buffer_whole_text(&printer->key, kind);
    buffer_text(&printer->key, text);
    bool added = false;
    uint32_t id = intern(&printer->name_ids, printer->key.data, printer->key.size, &added);
    inquiry_expect(printer->inquiry, id && !printer->key.failed);
    if (added) {
        print_json_text(&printer->names, text);
        buffer_text(&printer->names, ",");
        buffer_printf(&printer->kinds, "\"%s\",", kind);
        column_add(&printer->communicates, printer->lane->names.items[name].communicates);
        const char *short_name = lane_short_name(printer->lane, name, &printer->scratch);
        print_json_text(&printer->short_names, short_name ? short_name : "");
        buffer_text(&printer->short_names, ",");
    }
    return id;
}

static void add_start(struct entries *entries, int64_t row, int64_t start)
{
    column_add(&entries->columns[START], row == entries->row ? start - entries->start : start);
    entries->row = row;
    entries->start = start;
}

static void add_entry(struct printer *printer, struct entries *entries, const struct slice *slice,
                      int64_t start, int64_t duration)
{
    uint32_t *name = &printer->lane_names[slice->name];
    if (!*name)
        *name = define_name(printer, slice->name);
    column_add(&entries->columns[ROW], slice->row);
    add_start(entries, slice->row, start);
    column_add(&entries->columns[DURATION], duration);
    column_add(&entries->columns[NAME], (int64_t)*name - 1);
}

static void add_merged(struct printer *printer, const struct slice *slice,
                       struct rounded_slice rounded)
{
    const struct lane *lane = printer->lane;
    struct buffer *columns = printer->merged.columns;
    add_entry(printer, &printer->merged, slice, rounded.start, rounded.length);
    column_add(&columns[COUNT], (int64_t)slice->count);
    column_add(&columns[BUSY], rounded.busy);
    column_add(&columns[RARE],
               lane->type != LANE_STEPS &&
                   lane->names.items[slice->name].count * RARE_SHARE <= lane->events);
}

static void add_point(struct printer *printer, const struct slice *slice, int64_t start)
{
    add_start(&printer->exact, 0, start);
    double values[] = {slice->low, slice->high, slice->last};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        struct buffer *column = &printer->exact.columns[MIN_VALUE + i];
        if (__builtin_fabs(values[i]) < 0x1p53 && values[i] == (double)(int64_t)values[i]) {
            column_add(column, (int64_t)values[i]);
        } else {
            print_json_real(column, values[i]);
            buffer_text(column, ",");
        }
    }
}

static void print_entries(struct buffer *out, const char *key, struct entries *entries,
                          unsigned columns)
{
    put_key(out, key);
    buffer_text(out, "{");
    for (int i = 0; i < COLUMNS; i++)
        if (columns >> i & 1)
            put_column(out, column_names[i], &entries->columns[i]);
    buffer_text(out, "}");
}

static bool begin_lane(struct printer *printer, const struct lane *lane)
{
    free(printer->lane_names);
    printer->lane_names = calloc(lane->names.count, sizeof(*printer->lane_names));
    printer->lane = lane;
    printer->exact.row = printer->merged.row = UNKNOWN;
    inquiry_expect(printer->inquiry, printer->lane_names);
    return !printer->inquiry->failure;
}

static void end_lane(struct printer *printer, bool is_exact, bool with_self)
{
    struct buffer *out = printer->out;
    put_item(out);
    buffer_text(out, "{");
    put_integer(out, "lane", printer->lane->id);
    put_bool(out, "exact", is_exact);
    if (lane_is_counter(printer->lane)) {
        print_entries(out, "points", &printer->exact,
                      1 << START | 1 << MIN_VALUE | 1 << MAX_VALUE | 1 << LAST_VALUE);
    } else {
        print_entries(out, "slices", &printer->exact, ((1 << COUNT) - 1) | with_self << SELF);
        print_entries(out, "merged", &printer->merged, (1 << SELF) - 1);
    }
    buffer_text(out, "}");
}

static void begin_tile(struct printer *printer, struct tile tile)
{
    buffer_text(printer->out, "{");
    put_integer(printer->out, "level", tile.level);
    put_integer(printer->out, "index", tile.index);
    put_time(printer->out, "start_us", tile_start(tile));
    put_integer(printer->out, "grain_ns", INT64_C(1) << grain_bits(tile.level));
    buffer_text(printer->out, ",\"lanes\":[");
}

static void end_tile(struct printer *printer)
{
    buffer_text(printer->out, "]");
    put_column(printer->out, "names", &printer->names);
    put_column(printer->out, "kinds", &printer->kinds);
    put_column(printer->out, "short_names", &printer->short_names);
    put_column(printer->out, "communicates", &printer->communicates);
    buffer_text(printer->out, "}");
}

/** Slices with times from the tile's start. Returns whether they are exact. */
static bool add_slices(struct printer *printer, struct tile tile, const struct slices *slices)
{
    bool is_exact = true;
    int64_t grain = INT64_C(1) << grain_bits(tile.level);
    VECTOR_EACH (slice, &slices->all) {
        if (slice->start >= tile_length(tile))
            continue;
        if (slice->count == 1) {
            if (slice->start >= 0 || slice->end > 0)
                add_entry(printer, &printer->exact, slice, slice->start, slice->end - slice->start);
            continue;
        }
        // A stored end was rounded down.
        is_exact &= slice->end + grain <= 0;
        struct rounded_slice rounded = slice_round(slice, tile.level);
        if (rounded.start + rounded.length > 0)
            add_merged(printer, slice, rounded);
    }
    return is_exact;
}

static bool add_points(struct printer *printer, struct tile tile, const struct slices *slices)
{
    bool is_exact = true;
    size_t before = vector_count_up_to(&slices->all, start, -1);
    size_t end = vector_count_up_to(&slices->all, start, tile_length(tile) - 1);
    for (size_t at = before ? before - 1 : 0; at < end; at++) {
        struct slice point = slices->all.items[at];
        if (point.end < 0) {
            point.start = point.end;
            point.low = point.high = point.last;
        }
        is_exact &= point.count == 1 || point.end < 0;
        add_point(printer, &point, point.start);
    }
    return is_exact;
}

void tile_print(struct inquiry *inquiry, struct tile tile, const struct chosen_lanes *lanes,
                struct tile_contents *contents, struct buffer *out)
{
    SCOPED(printer) struct printer printer = {.inquiry = inquiry, .out = out};
    begin_tile(&printer, tile);
    SCOPED(tile_lanes) struct tile_lanes made = tile_lanes_make(inquiry, lanes, tile);
    VECTOR_EACH (each, &made.all) {
        struct lane *lane = each->lane;
        struct slices *slices = &each->slices;
        if (!begin_lane(&printer, lane))
            return;
        int64_t start = lane_time(lane, tile_start(tile));
        VECTOR_EACH (slice, &slices->all) {
            slice->start = time_add(slice->start, -start);
            slice->end = time_add(slice->end, -start);
        }
        bool is_exact = (lane_is_counter(lane) ? add_points : add_slices)(&printer, tile, slices);
        end_lane(&printer, is_exact, false);
        contents->slices += slices->all.count;
        inquiry_expect(inquiry, is_exact || vector_push(&contents->inexact.all, lane));
    }
    end_tile(&printer);
}

static int by_row(const void *left, const void *right)
{
    const struct span *a = &((const struct found *)left)->span;
    const struct span *b = &((const struct found *)right)->span;
    return a->row != b->row ? COMPARE(a->row, b->row) : COMPARE(a->start, b->start);
}

void spans_by_row(struct inquiry *inquiry, struct lane *lane, struct found_list *list)
{
    SCOPED(scan) struct scan scan = scan_starting(inquiry, lane, -TIMELINE_LIMIT, TIMELINE_LIMIT);
    for (const struct span *span; (span = scan_next(&scan));)
        inquiry_expect(inquiry, vector_push(&list->all, (struct found){lane, *span}));
    if (lane->rows > 1)
        vector_sort(&list->all, by_row);
}

void tile_print_whole(struct inquiry *inquiry, struct buffer *out)
{
    SCOPED(printer) struct printer printer = {.inquiry = inquiry, .out = out};
    begin_tile(&printer, (struct tile){0, 0});
    for (size_t id = 0; id < inquiry->timeline->shown; id++) {
        struct lane *lane = &inquiry->timeline->lanes.all.items[id];
        SCOPED(found_list) struct found_list spans = {0};
        spans_by_row(inquiry, lane, &spans);
        if (!begin_lane(&printer, lane))
            return;
        VECTOR_EACH (found, &spans.all) {
            const struct span *span = &found->span;
            struct slice slice = {.name = span->name, .row = span->row};
            if (lane_is_counter(lane)) {
                slice.low = slice.high = slice.last = span->reading;
                add_point(&printer, &slice, span->start + lane->offset);
                continue;
            }
            add_entry(&printer, &printer.exact, &slice, span->start + lane->offset,
                      span->end - span->start);
            column_add(&printer.exact.columns[SELF], self_time(inquiry, found));
        }
        end_lane(&printer, true, true);
    }
    end_tile(&printer);
}

void tile_print_runs(struct inquiry *inquiry, const struct slices *by_lane, int bits,
                     struct buffer *out)
{
    SCOPED(printer) struct printer printer = {.inquiry = inquiry, .out = out};
    begin_tile(&printer, (struct tile){bits + GRAINS_PER_BUCKET_BITS, 0});
    for (size_t id = 0; id < inquiry->timeline->shown; id++) {
        if (!by_lane[id].all.count)
            continue;
        if (!begin_lane(&printer, &inquiry->timeline->lanes.all.items[id]))
            return;
        VECTOR_EACH (run, &by_lane[id].all) {
            add_entry(&printer, &printer.merged, run, run->start, run->end - run->start);
            column_add(&printer.merged.columns[COUNT], (int64_t)run->count);
        }
        end_lane(&printer, false, false);
    }
    end_tile(&printer);
}

struct error *timeline_tile(struct timeline *timeline, int64_t level, int64_t index,
                            struct lane_list lanes, struct buffer *out)
{
    if (level < 0 || level > TILE_MAX_LEVEL)
        return error_new(ERROR_USAGE, "there is no level %" PRId64 "; levels run from 0 to %d",
                         level, TILE_MAX_LEVEL);
    int64_t last = TIMELINE_LIMIT >> (level + TILE_BUCKET_BITS);
    if (index > last || index < -last - 1)
        return error_new(ERROR_USAGE,
                         "tile %" PRId64 " is out of all range; timeline/layout gives "
                         "the trace's times",
                         index);
    SCOPED(chosen_lanes) struct chosen_lanes chosen = {0};
    struct inquiry inquiry = {timeline, lanes_choose(timeline, lanes, &chosen), NULL};
    struct tile_contents contents = {0};
    tile_print(&inquiry, (struct tile){level, index}, &chosen, &contents, out);
    scoped_chosen_lanes(&contents.inexact);
    return answer_failure(inquiry.failure, out);
}
