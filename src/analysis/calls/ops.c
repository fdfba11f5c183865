#include "analysis/analysis.h"
#include "analysis/calls/totals.h"
#include "analysis/flops/tables.h"

static const struct column columns[] = {
    {"name", "Operator"}, {"count", "Count"},          {"total_us", "Total"}, {"self_us", "Self"},
    {"gpu_us", "GPU"},    {"self_gpu_us", "Self GPU"}, {"flops", "FLOPs"},    {"tflops", NULL},
};

static const struct column range_columns[] = {
    {"name", "Range"},   {"count", "Count"}, {"total_us", "Total"},
    {"mean_us", "Mean"}, {"gpu_us", "GPU"},  {"self_gpu_us", "Self GPU"},
};

static const struct column module_columns[] = {
    {"name", "Module"},  {"count", "Count"}, {"total_us", "Total"},
    {"mean_us", "Mean"}, {"gpu_us", "GPU"},  {"self_gpu_us", "Self GPU"},
};

struct error *ops_table(const struct trace *trace, struct table **out)
{
    SCOPED(memory) struct total *totals = NULL;
    struct totals_request request = {.kinds = OPERATOR_KINDS, .repeats_recursion = true};
    SCOPED(memory) struct effort *efforts = NULL;
    struct error *error = totals_read(trace, request, &totals);
    if (error || (error = efforts_by_symbol(trace, &efforts)))
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (size_t symbol = 0; symbol < trace->symbols.count; symbol++) {
        const struct total *op = &totals[symbol];
        const struct effort *effort = &efforts[symbol];
        if (op->count || op->gpu) // in a graph, it runs without being called
            TABLE_ADD(table, cell_text(trace->symbols.items[symbol].name), cell_count(op->count),
                      cell_time(op->total), cell_time(op->self),
                      cell_if(op->gpu_known, cell_time(op->gpu)),
                      cell_if(op->gpu_known, cell_time(op->own_gpu)), cell_flops(effort),
                      cell_tflops(effort->timed_flops, effort->time));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

/** Fills a table of range_columns or module_columns. */
static struct error *add_holders(const struct trace *trace, enum event_kind kind,
                                 struct table *table)
{
    SCOPED(memory) struct total *totals = NULL;
    struct totals_request request = {.kinds = KIND_BIT(kind), .repeats_recursion = true};
    struct error *error = totals_read(trace, request, &totals);
    for (size_t symbol = 0; !error && symbol < trace->symbols.count; symbol++) {
        const struct total *holder = &totals[symbol];
        if (holder->count)
            TABLE_ADD(table, cell_text(trace->symbols.items[symbol].name),
                      cell_count(holder->count), cell_time(holder->total),
                      cell_time(holder->total / (int64_t)holder->count),
                      cell_if(holder->gpu_known, cell_time(holder->gpu)),
                      cell_if(holder->gpu_known, cell_time(holder->own_gpu)));
    }
    return error;
}

struct error *ranges_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(range_columns, COUNT_OF(range_columns));
    struct error *error = add_holders(trace, EVENT_RANGE, table);
    table_sort(table, "total_us", LARGEST_FIRST);
    return error ? error : table_finish(&table, out);
}

struct error *modules_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(module_columns, COUNT_OF(module_columns));
    struct error *error = add_holders(trace, EVENT_MODULE, table);
    if (error)
        return error;
    bool has_gpu_time = false;
    for (size_t row = 0; table && row < table->rows.count; row++)
        has_gpu_time |= table_cell(table, row, "gpu_us").integer > 0;
    table_sort(table, has_gpu_time ? "gpu_us" : "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
