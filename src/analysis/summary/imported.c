#include "analysis/summary/imported.h"

#include "trace/cursor.h"

struct error *repairs_table(const struct trace *trace, struct table **out)
{
    static const struct column columns[] = {
        {"kind", "Kind"},          {"count", "Count"}, {"offset", "First at byte"},
        {"description", "Repair"}, {"file", "File"},
    };
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (repair, &trace->repairs)
        TABLE_ADD(table, cell_text(repair->kind), cell_count(repair->count),
                  cell_id(repair->offset), cell_text(repair->description), cell_text(repair->file));
    return table_finish(&table, out);
}

struct error *categories_table(const struct trace *trace, struct table **out)
{
    static const struct column columns[] = {
        {"name", "Category"}, {"count", "Count"}, {"kept", "Kept"}, {"file", "File"}};
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (category, &trace->categories)
        TABLE_ADD(table, cell_text(category->name), cell_count(category->count),
                  cell_count(category->kept), cell_text(category->file));
    table_sort(table, "count", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *gpu_ranges_table(const struct trace *trace, struct table **out)
{
    static const struct column columns[] = {
        {"name", "Range"},           {"pid", "PID"},       {"rank", "Rank"},
        {"device", "GPU"},           {"stream", "Stream"}, {"start_us", "Start"},
        {"duration_us", "Duration"},
    };
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    SCOPED(vector) VECTOR(uint32_t) streams = {0};
    for (uint32_t i = 0; i < trace->tracks.count; i++)
        if (trace->tracks.items[i].type == TRACK_STREAM && !vector_push(&streams, i))
            return error_no_memory();
    struct selection ranges = select_tracks(streams.items, streams.count, KIND_BIT(EVENT_RANGE));
    SCOPED(cursor) struct cursor *events = cursor_open(trace, ranges);
    for (const struct event *range; (range = cursor_next(events));) {
        const struct trace_track *track = &trace->tracks.items[range->track];
        const struct trace_process *process = &trace->processes.items[track->process];
        TABLE_ADD(table, cell_text(trace->symbols.items[range->symbol].name), cell_id(process->pid),
                  cell_id(process->rank), cell_id(track->device), cell_id(track->id),
                  cell_time(range->start - trace->origin), cell_time(range->duration));
    }
    struct error *error = cursor_failure(events);
    return error ? error : table_finish(&table, out);
}
