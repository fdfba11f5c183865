// Totals by name over a time range and some lanes.
#include "analysis/timeline/scan.h"
#include "base/intern.h"

struct area_row {
    const struct lane *lane; // the last that had the name
    uint32_t name;
    int64_t reach; // of that lane's calls of the name, so that recursion counts once
    uint64_t count;
    int64_t lengths, total, self;
};

struct area {
    struct interner ids; // of a kind and a name
    VECTOR(struct area_row) rows;
};

static void scoped_area(struct area *area)
{
    interner_free(&area->ids);
    vector_free(&area->rows);
}

/** Counts from 1; 0 when out of memory. */
static uint32_t find_row(struct area *area, const struct lane *lane, uint32_t name)
{
    SCOPED(buffer) struct buffer scratch = {0};
    SCOPED(buffer) struct buffer key = {0};
    buffer_append(&key, &lane->names.items[name].kind, 1);
    buffer_text(&key, lane_name_text(lane, name, &scratch));
    bool added = false;
    uint32_t id = key.failed ? 0 : intern(&area->ids, key.data, key.size, &added);
    if (!id || (added && !vector_push(&area->rows, (struct area_row){0})))
        return 0;
    struct area_row *row = &area->rows.items[id - 1];
    if (row->lane != lane) {
        row->lane = lane;
        row->name = name;
        row->reach = -TIME_LIMIT;
    }
    return id;
}

static void add_span(struct area_row *row, const struct span *span, int64_t start, int64_t end)
{
    row->count++;
    row->lengths = time_add(row->lengths, end - start);
    row->self = time_add(row->self, end - start);
    // Kernels that overlap are no parts of each other.
    int64_t uncounted = KIND_BIT(span->kind) & GPU_WORK_KINDS ? start : MAX(start, row->reach);
    row->total = time_add(row->total, MAX(end - uncounted, 0));
    row->reach = MAX(row->reach, end);
}

static void add_lane(struct inquiry *inquiry, struct lane *lane, struct time_range range,
                     struct area *area)
{
    SCOPED(memory) uint32_t *row_by_name = calloc(lane->names.count, sizeof(*row_by_name));
    if (!row_by_name)
        return inquiry_expect(inquiry, false);
    int64_t from = lane_time(lane, range.from), to = lane_time(lane, range.to);
    int64_t covered[MAX_ROWS] = {0}; // how far the children of the row's last span reach
    SCOPED(scan) struct scan scan = scan_touching(inquiry, lane, from, to - 1);
    for (const struct span *span; (span = scan_next(&scan));) {
        uint32_t *row = &row_by_name[span->name];
        if (!*row && !(*row = find_row(area, lane, span->name)))
            return inquiry_expect(inquiry, false);
        int64_t start = MAX(span->start, from), end = MIN(span->end, to);
        add_span(&area->rows.items[*row - 1], span, start, end);
        covered[span->row] = start;
        const struct span *parent = lane->type == LANE_THREAD ? scan_parent(&scan, span) : NULL;
        if (parent && row_by_name[parent->name] && span_takes_self_time(span) &&
            end > covered[parent->row]) {
            int64_t *self = &area->rows.items[row_by_name[parent->name] - 1].self;
            *self = time_add(*self, MAX(start, covered[parent->row]) - end);
            covered[parent->row] = end;
        }
    }
}

struct error *timeline_area(struct timeline *timeline, struct time_range range,
                            struct lane_list lanes, const atomic_bool *abandoned,
                            struct table **out)
{
    static const struct column columns[] = {
        {"name", NULL},    {"kind", NULL},    {"count", NULL},       {"total_us", NULL},
        {"self_us", NULL}, {"mean_us", NULL}, {"communicates", NULL}};
    SCOPED(chosen_lanes) struct chosen_lanes chosen = {0};
    struct inquiry inquiry = {timeline, lanes_choose(timeline, lanes, &chosen), abandoned};
    SCOPED(area) struct area area = {0};
    VECTOR_EACH (lane, &chosen.all)
        if (!lane_is_counter(*lane) && range.from < range.to)
            add_lane(&inquiry, *lane, range, &area);
    if (inquiry.failure)
        return inquiry.failure;

    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    SCOPED(buffer) struct buffer scratch = {0};
    VECTOR_EACH (row, &area.rows)
        TABLE_ADD(table, cell_text(lane_name_text(row->lane, row->name, &scratch)),
                  cell_text(lane_name_kind(row->lane, row->name)), cell_count(row->count),
                  cell_time(row->total), cell_time(row->self),
                  cell_time(row->lengths / (int64_t)row->count),
                  cell_bool(row->lane->names.items[row->name].communicates));
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
