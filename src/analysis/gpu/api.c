// Calls of the GPU's API and of libc, and the copies and sets that the former ask for.
#include "analysis/analysis.h"
#include "analysis/gpu/groups.h"
#include "trace/cursor.h"

static const struct column api_columns[] = {{"name", "Call"}, GROUP_COLUMNS};

static const struct column copy_columns[] = {
    {"name", "Copy"}, GROUP_COLUMNS, {"bytes", NULL}, {NULL, "MB"}, {"gb_per_s", "GB/s"},
};

/** Groups the events by symbol. `extra` adds up their values. */
static struct error *gather(const struct trace *trace, uint64_t kinds, struct groups *groups)
{
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        SCOPED(cursor)
        struct cursor *events = cursor_open(trace, select_process(trace, process, kinds));
        for (const struct event *event; (event = cursor_next(events));) {
            struct group *group = groups_add(groups, event->symbol, event->duration);
            if (!group)
                return error_no_memory();
            group->extra = time_add(group->extra, event->value);
        }
        struct error *error = cursor_failure(events);
        if (error)
            return error;
    }
    return NULL;
}

static struct error *calls_table(const struct trace *trace, uint64_t kinds, struct table **out)
{
    SCOPED(groups) struct groups calls = {0};
    struct error *error = gather(trace, kinds, &calls);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(api_columns, COUNT_OF(api_columns));
    VECTOR_EACH (call, &calls.list)
        TABLE_ADD(table, cell_text(trace->symbols.items[call->key].name),
                  GROUP_CELLS(&calls, call));
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *api_table(const struct trace *trace, struct table **out)
{
    return calls_table(trace, API_KINDS, out);
}

struct error *os_calls_table(const struct trace *trace, struct table **out)
{
    return calls_table(trace, KIND_BIT(EVENT_OS_CALL), out);
}

struct error *copies_table(const struct trace *trace, struct table **out)
{
    SCOPED(groups) struct groups copies = {0};
    struct error *error = gather(trace, KIND_BIT(EVENT_COPY) | KIND_BIT(EVENT_SET), &copies);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(copy_columns, COUNT_OF(copy_columns));
    VECTOR_EACH (copy, &copies.list) {
        int64_t bytes = copy->extra; // some profilers leave the size out
        TABLE_ADD(table, cell_text(trace->symbols.items[copy->key].name),
                  GROUP_CELLS(&copies, copy), cell_if(bytes, cell_count(bytes)),
                  cell_if(bytes, cell_real(bytes / 1e6)),
                  cell_if(bytes && copy->total, cell_real((double)bytes / MAX(copy->total, 1))));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
