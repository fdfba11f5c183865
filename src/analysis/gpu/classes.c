// Kernel time by class, and how much of it is on the Tensor Cores.
#include <string.h>

#include "analysis/analysis.h"
#include "analysis/gpu/kernel_names.h"
#include "trace/times.h"

static const struct column columns[] = {
    {"class", "Class"},
    {"count", "Count"},
    {"total_us", "Total"},
    {"share", "Share"},
    {"tensor_core_us", "On Tensor Cores"},
    {"tensor_core_share", "Of class"},
    {"undetermined_us", "Undetermined"},
};

static void add_class(const struct table *kernels, const char *class, struct table *table)
{
    int64_t count = 0, total = 0, whole = 0, on_tensor_cores = 0, undetermined = 0;
    for (size_t row = 0; row < kernels->rows.count; row++) {
        int64_t time = table_cell(kernels, row, "total_us").integer;
        whole = time_add(whole, time);
        if (strcmp(table_cell(kernels, row, "class").text, class) != 0)
            continue;
        struct cell use = table_cell(kernels, row, "tensor_core");
        count += table_cell(kernels, row, "count").integer;
        total = time_add(total, time);
        on_tensor_cores = time_add(on_tensor_cores, use.integer ? time : 0);
        undetermined = time_add(undetermined, use.type == CELL_NULL ? time : 0);
    }
    if (count)
        TABLE_ADD(table, cell_text(class), cell_count(count), cell_time(total),
                  cell_share(total, whole), cell_time(on_tensor_cores),
                  cell_share(on_tensor_cores, total), cell_time(undetermined));
}

struct error *classes_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *kernels = NULL;
    struct error *error = kernels_table(trace, &kernels);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (enum kernel_class class = 0; class <= KERNEL_OTHER; class ++)
        add_class(kernels, kernel_class_name(class), table);
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
