// A row for each event, in order of time.
#include "analysis/analysis.h"
#include "analysis/gpu/kernel_names.h"
#include "trace/cursor.h"

static const struct column columns[] = {
    {"start_us", "Start"}, {"duration_us", "Duration"}, {"pid", "PID"},       {"rank", "Rank"},
    {"device", "GPU"},     {"stream", "Stream"},        {"thread", "Thread"}, {"correlation", "Id"},
    {"grid", "Grid"},      {"block", "Block"},          {"bytes", "Bytes"},   {"name", NULL},
    {NULL, "Name"},        {NULL, "Full name"},
};

static struct error *list_process(const struct trace *trace, uint32_t id, uint64_t kinds,
                                  struct table *table)
{
    const struct trace_process *process = &trace->processes.items[id];
    SCOPED(buffer) struct buffer grid = {0};
    SCOPED(buffer) struct buffer block = {0};
    SCOPED(buffer) struct buffer short_name = {0};
    SCOPED(cursor) struct cursor *events = cursor_open(trace, select_process(trace, id, kinds));
    for (const struct event *event; (event = cursor_next(events));) {
        const struct trace_track *track = &trace->tracks.items[event->track];
        const char *name = trace->symbols.items[event->symbol].name;
        TABLE_ADD(table, cell_time(event->start - trace->origin), cell_time(event->duration),
                  cell_id(process->pid), cell_id(process->rank), cell_id(track->device),
                  cell_if(track->type == TRACK_STREAM, cell_id(track->id)),
                  cell_if(track->type == TRACK_THREAD, cell_id(track->id)),
                  cell_if(event->link, cell_id(event->link)),
                  cell_text(kernel_dimensions(trace, event->args, "grid", &grid)),
                  cell_text(kernel_dimensions(trace, event->args, "block", &block)),
                  cell_if(event->value, cell_count(event->value)), cell_text(name),
                  cell_text(kernel_short_name(name, &short_name)), cell_text(name));
    }
    return grid.failed || block.failed || short_name.failed ? error_no_memory()
                                                            : cursor_failure(events);
}

static struct error *list(const struct trace *trace, uint64_t kinds, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = list_process(trace, process, kinds, table);
        if (error)
            return error;
    }
    table_sort(table, "start_us", SMALLEST_FIRST);
    return table_finish(&table, out);
}

struct error *gpu_listing_table(const struct trace *trace, struct table **out)
{
    return list(trace, GPU_WORK_KINDS, out);
}

struct error *api_listing_table(const struct trace *trace, struct table **out)
{
    return list(trace, API_KINDS, out);
}
