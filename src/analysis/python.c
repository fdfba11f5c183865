#include "analysis/analysis.h"
#include "analysis/places.h"
#include "analysis/totals.h"
#include "analysis/waits.h"

static const struct column columns[] = {
    {"name", "Function"}, {"file", NULL},        {"line", NULL},      {NULL, "Line"},
    {"count", "Count"},   {"total_us", "Total"}, {"self_us", "Self"}, {"kind", NULL},
};

static const char *const kind_names[] = {
    [EVENT_PYTHON] = "function",
    [EVENT_C_CALL] = "builtin",
    [EVENT_MODULE] = "module",
    [EVENT_GC] = "gc",
};

/** `counts_waits` is by track; NULL counts all. */
static struct error *add_process(const struct trace *trace, uint32_t process,
                                 const bool *counts_waits, struct total *totals)
{
    SCOPED(calls) struct calls calls = {0};
    struct error *error = calls_read(trace, process, PYTHON_KINDS, &calls);
    for (size_t id = 1; !error && id < calls.tree.count; id++) {
        const struct call *call = &calls.tree.items[id];
        if (!counts_waits || counts_waits[call->track] || !is_wait(trace, call))
            totals_add(totals, call, !call->is_recursive);
    }
    return error;
}

static struct error *tabulate(const struct trace *trace, const bool *counts_waits,
                              struct table **out)
{
    SCOPED(memory) struct total *totals = totals_new(trace);
    if (!totals)
        return error_no_memory();
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = add_process(trace, process, counts_waits, totals);
        if (error)
            return error;
    }

    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    SCOPED(buffer) struct buffer place = {0};
    for (size_t id = 0; id < trace->symbols.count; id++) {
        const struct symbol *symbol = &trace->symbols.items[id];
        const struct total *total = &totals[id];
        if (total->count)
            TABLE_ADD(table, cell_text(symbol->name), cell_text(symbol->file),
                      cell_if(symbol->line, cell_id(symbol->line)),
                      cell_text(place_in_brief(symbol, &place)), cell_count(total->count),
                      cell_time(total->total), cell_time(total->self),
                      cell_text(kind_names[total->kind]));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return place.failed ? error_no_memory() : table_finish(&table, out);
}

struct error *python_table(const struct trace *trace, struct table **out)
{
    return tabulate(trace, NULL, out);
}

struct error *working_python_table(const struct trace *trace, struct table **out)
{
    SCOPED(memory) bool *drives_job = calloc(trace->tracks.count + 1, sizeof(*drives_job));
    if (!drives_job)
        return error_no_memory();
    struct error *error = find_driving_threads(trace, drives_job);
    return error ? error : tabulate(trace, drives_job, out);
}
