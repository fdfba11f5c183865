#include "analysis/analysis.h"
#include "analysis/calls/totals.h"
#include "analysis/calls/waits.h"
#include "analysis/places.h"
#include "analysis/samples/tables.h"

static const struct column columns[] = {
    {"name", "Function"}, {"file", NULL},     {"line", NULL},
    {NULL, "Line"},       {"count", "Count"}, {"total_us", "Total"},
    {"self_us", "Self"},  {"gpu_us", "GPU"},  {"kind", NULL},
};

static struct error *tabulate(const struct trace *trace, const bool *counts_waits,
                              struct table **out)
{
    if (python_is_sampled(trace))
        return sampled_python_table(trace, out);
    SCOPED(memory) struct total *totals = NULL;
    struct totals_request request = {.kinds = PYTHON_KINDS, .counts_waits = counts_waits};
    struct error *error = totals_read(trace, request, &totals);
    if (error)
        return error;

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
                      cell_if(total->gpu_known, cell_time(total->gpu)),
                      cell_text(event_kind_names[total->kind]));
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
