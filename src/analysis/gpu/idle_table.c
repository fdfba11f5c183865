#include "analysis/analysis.h"
#include "analysis/gpu/idle.h"
#include "analysis/places.h"
#include "base/keyed.h"
#include "trace/memo.h"

static const struct column columns[] = {
    {"rank", "Rank"},   {"pid", "PID"},
    {"device", "GPU"},  {"cause", "Cause"},
    {"count", "Count"}, {"total_us", "Total"},
    {"share", "Share"}, {"max_us", "Longest"},
    {"location", NULL}, {NULL, "Line of the longest"},
};

struct cause_total {
    uint64_t count;
    int64_t total, longest;
    struct origin origin; // of the longest
};

struct device_idle {
    int32_t id;
    int64_t total;
    struct cause_total causes[IDLE_CAUSE_END];
};

struct idleness {
    VECTOR(struct device_idle) devices;
    struct map number_by_id;
    bool failed;
};

static void scoped_idleness(struct idleness *idleness)
{
    vector_free(&idleness->devices);
    map_free(&idleness->number_by_id);
}

static void add_gap(void *context, const struct idle_gap *gap)
{
    struct idleness *idleness = context;
    struct device_idle *device = keyed_item(&idleness->devices, &idleness->number_by_id,
                                            gap->device, (struct device_idle){.id = gap->device});
    idleness->failed |= !device;
    if (!device)
        return;
    struct cause_total *cause = &device->causes[gap->cause];
    int64_t length = gap->end - gap->start;
    device->total += length;
    cause->total += length;
    cause->count++;
    if (length > cause->longest) {
        cause->longest = length;
        cause->origin = gap->episode ? gap->episode->origin : gap->next->launch.origin;
    }
}

static struct error *add_process(const struct trace *trace, uint32_t id, struct table *table,
                                 void *unused)
{
    (void)unused;
    const struct activity *activity;
    SCOPED(idleness) struct idleness idleness = {0};
    struct error *error =
        activity_of(trace, id, &activity) ?: idle_gaps_visit(trace, id, add_gap, &idleness);
    if (error)
        return error;
    const struct trace_process *process = &trace->processes.items[id];
    SCOPED(buffer) struct buffer place = {0};
    SCOPED(buffer) struct buffer brief_place = {0};
    VECTOR_EACH (device, &idleness.devices) {
        for (enum idle_cause i = IDLE_INPUT; i < IDLE_CAUSE_END; i++) {
            const struct cause_total *cause = &device->causes[i];
            const struct symbol *line =
                &trace->symbols.items[calls_line_of(&activity->calls, trace, cause->origin)];
            if (cause->count)
                TABLE_ADD(table, cell_id(process->rank), cell_id(process->pid), cell_id(device->id),
                          cell_text(idle_cause_name(i)), cell_count(cause->count),
                          cell_time(cause->total), cell_share(cause->total, device->total),
                          cell_time(cause->longest), cell_text(place_in_full(line, &place)),
                          cell_text(place_in_brief(line, &brief_place)));
        }
    }
    return idleness.failed || place.failed || brief_place.failed ? error_no_memory() : NULL;
}

struct error *idle_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    struct error *error = NULL;
    for (uint32_t id = 0; id < trace->processes.count && !error; id++)
        if (trace->parts.items[id].kinds & GPU_WORK_KINDS)
            error = memo_rows(trace, id, "idle", table, add_process, NULL);
    table_sort(table, "total_us", LARGEST_FIRST);
    return error ? error : table_finish(&table, out);
}
