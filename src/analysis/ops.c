#include "analysis/analysis.h"
#include "analysis/gpu_time.h"
#include "analysis/totals.h"

static const struct column columns[] = {
    {"name", "Operator"}, {"count", "Count"}, {"total_us", "Total"},
    {"self_us", "Self"},  {"gpu_us", "GPU"},  {"flops", "FLOPs"},
};

/** Fills `gpu`, by call, with the time of the work launched under each. */
static struct error *find_gpu_times(const struct trace *trace, uint32_t process,
                                    const struct calls *calls, int64_t *gpu)
{
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, GPU_WORK_KINDS));
    for (const struct event *work; (work = cursor_next(events));) {
        const struct launch *launch = calls_launch_of(calls, work);
        if (launch)
            gpu[launch->op] = time_add(gpu[launch->op], work->duration);
    }
    for (size_t id = calls->tree.count - 1; id > 0; id--) {
        uint32_t parent = calls->tree.items[id].parent;
        gpu[parent] = time_add(gpu[parent], gpu[id]);
    }
    return cursor_failure(events);
}

static struct error *add_process(const struct trace *trace, uint32_t process, struct total *totals)
{
    SCOPED(calls) struct calls calls = {0};
    struct error *error = calls_read(trace, process, OPERATOR_KINDS | API_KINDS, &calls);
    if (error)
        return error;
    SCOPED(memory) int64_t *gpu = calloc(calls.tree.count, sizeof(*gpu));
    if (!gpu)
        return error_no_memory();
    if ((error = find_gpu_times(trace, process, &calls, gpu)))
        return error;

    bool gpu_known = gpu_was_recorded(trace, process);
    for (size_t id = 1; id < calls.tree.count; id++) {
        const struct call *call = &calls.tree.items[id];
        struct total *total = totals_add(totals, call, true);
        total->gpu = time_add(total->gpu, call->is_recursive ? 0 : gpu[id]);
        total->gpu_known |= gpu_known;
    }
    return NULL;
}

struct error *ops_table(const struct trace *trace, struct table **out)
{
    SCOPED(memory) struct total *totals = totals_new(trace);
    if (!totals)
        return error_no_memory();
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = add_process(trace, process, totals);
        if (error)
            return error;
    }

    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (size_t symbol = 0; symbol < trace->symbols.count; symbol++) {
        const struct total *op = &totals[symbol];
        if (op->count)
            TABLE_ADD(table, cell_text(trace->symbols.items[symbol].name), cell_count(op->count),
                      cell_time(op->total), cell_time(op->self),
                      cell_if(op->gpu_known, cell_time(op->gpu)), cell_null());
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
