// How the figures of processes and GPUs spread across a job.
#include "analysis/analysis.h"
#include "analysis/median.h"

static const struct column columns[] = {
    {"figure", "Figure"},    {"count", "Count"},      {"min_us", "Min"},
    {"min_rank", "In rank"}, {"min_pid", NULL},       {"median_us", "Median"},
    {"max_us", "Max"},       {"max_rank", "In rank"}, {"max_pid", NULL},
};

static bool add_figure(const char *figure, const struct table *source, const char *column,
                       struct table *table)
{
    SCOPED(vector) VECTOR(int64_t) values = {0};
    size_t least = 0, most = 0;
    for (size_t row = 0; row < source->rows.count; row++) {
        struct cell cell = table_cell(source, row, column);
        if (cell.type == CELL_NULL)
            continue;
        if (!values.count || cell.integer < table_cell(source, least, column).integer)
            least = row;
        if (!values.count || cell.integer > table_cell(source, most, column).integer)
            most = row;
        if (!vector_push(&values, cell.integer))
            return false;
    }
    if (values.count > 1)
        TABLE_ADD(
            table, cell_text(figure), cell_count(values.count), table_cell(source, least, column),
            table_cell(source, least, "rank"), table_cell(source, least, "pid"),
            cell_time(median_of(values.items, values.count)), table_cell(source, most, column),
            table_cell(source, most, "rank"), table_cell(source, most, "pid"));
    return true;
}

struct error *ranks_table_from(const struct table *processes, const struct table *devices,
                               struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    bool done = add_figure("step", processes, "median_step_us", table) &&
                add_figure("compute", devices, "compute_us", table) &&
                add_figure("communication", devices, "communication_us", table) &&
                add_figure("exposed communication", devices, "exposed_communication_us", table) &&
                add_figure("memory", devices, "memory_us", table) &&
                add_figure("idle", devices, "idle_us", table);
    return done ? table_finish(&table, out) : error_no_memory();
}

struct error *ranks_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *processes = NULL;
    SCOPED(table) struct table *devices = NULL;
    struct error *error = processes_table(trace, &processes);
    if (error || (error = devices_table(trace, &devices)))
        return error;
    return ranks_table_from(processes, devices, out);
}
