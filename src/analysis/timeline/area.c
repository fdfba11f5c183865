// Totals by name over a time range and some lanes.
#include "analysis/timeline/scan.h"
#include "base/intern.h"

struct sums {
    uint64_t count;
    int64_t total, self;
};

struct area_row {
    const struct lane *lane; // one that has the name
    uint32_t name;
    struct sums sums;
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

static void sum_lane(struct inquiry *inquiry, struct lane *lane, struct time_range range,
                     struct sums *by_name)
{
    int64_t from = lane_time(lane, range.from), to = lane_time(lane, range.to);
    int64_t covered[MAX_ROWS] = {0}; // how far the children of the row's last span reach
    SCOPED(scan) struct scan scan = scan_touching(inquiry, lane, from, to - 1);
    for (const struct span *span; (span = scan_next(&scan));) {
        int64_t start = MAX(span->start, from), end = MIN(span->end, to);
        struct sums *sums = &by_name[span->name];
        sums->count++;
        sums->total = time_add(sums->total, end - start);
        sums->self = time_add(sums->self, end - start);
        covered[span->row] = start;
        const struct span *parent = lane->type == LANE_THREAD ? scan_parent(&scan, span) : NULL;
        if (parent && span_takes_self_time(span) && end > covered[parent->row]) {
            int64_t *self = &by_name[parent->name].self;
            *self = time_add(*self, MAX(start, covered[parent->row]) - end);
            covered[parent->row] = end;
        }
    }
}

static bool add_sums(struct area *area, const struct lane *lane, uint32_t name, struct sums sums)
{
    SCOPED(buffer) struct buffer scratch = {0};
    SCOPED(buffer) struct buffer key = {0};
    buffer_append(&key, &lane->names.items[name].kind, 1);
    buffer_text(&key, lane_name_text(lane, name, &scratch));
    bool added = false;
    uint32_t id = key.failed ? 0 : intern(&area->ids, key.data, key.size, &added);
    if (!id || (added && !vector_push(&area->rows, (struct area_row){lane, name, {0}})))
        return false;
    struct sums *all = &area->rows.items[id - 1].sums;
    *all = (struct sums){all->count + sums.count, time_add(all->total, sums.total),
                         time_add(all->self, sums.self)};
    return true;
}

static void add_lane(struct inquiry *inquiry, struct lane *lane, struct time_range range,
                     struct area *area)
{
    SCOPED(memory) struct sums *by_name = calloc(lane->names.count, sizeof(*by_name));
    inquiry_expect(inquiry, by_name);
    if (!by_name)
        return;
    sum_lane(inquiry, lane, range, by_name);
    for (uint32_t name = 0; name < lane->names.count && !inquiry->failure; name++)
        if (by_name[name].count)
            inquiry_expect(inquiry, add_sums(area, lane, name, by_name[name]));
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
                  cell_text(lane_name_kind(row->lane, row->name)), cell_count(row->sums.count),
                  cell_time(row->sums.total), cell_time(row->sums.self),
                  cell_time(row->sums.total / (int64_t)row->sums.count),
                  cell_bool(row->lane->names.items[row->name].communicates));
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
