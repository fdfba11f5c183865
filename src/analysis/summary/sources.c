#include <string.h>

#include "analysis/analysis.h"
#include "analysis/source_status.h"

static const struct column columns[] = {
    {"name", "Source"},     {"status", "Status"}, {"reason", "Reason"},
    {"dropped", "Dropped"}, {"processes", NULL},
};

static const struct column process_columns[] = {
    {"pid", "PID"},       {"rank", "Rank"},       {"status", "Status"},
    {"reason", "Reason"}, {"dropped", "Dropped"},
};

/** The source as a whole has the weightiest status of its processes. */
static const int weights[] = {[SOURCE_RECORDED] = 2, [SOURCE_UNAVAILABLE] = 1, [SOURCE_OFF] = 0};

static int compare_sources(const void *left, const void *right)
{
    const struct trace_source *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : COMPARE(a->process, b->process);
}

/** Adds the row of the sources from `first` on that share its name. Returns how many do. */
static size_t add_source(const struct trace *trace, const struct trace_source *first, size_t left,
                         struct table *table)
{
    struct table *processes = table_new(process_columns, COUNT_OF(process_columns));
    const struct trace_source *telling = first;
    uint64_t dropped = 0;
    size_t count = 0;
    for (; count < left && strcmp(first[count].name, first->name) == 0; count++) {
        const struct trace_source *source = &first[count];
        int outweighs = weights[source->status] - weights[telling->status];
        if (outweighs > 0 || (outweighs == 0 && !*telling->reason))
            telling = source;
        dropped += source->dropped;
        const struct trace_process *process = &trace->processes.items[source->process];
        TABLE_ADD(processes, cell_id(process->pid), cell_id(process->rank),
                  cell_text(source_status_name(source->status)), cell_text(source->reason),
                  cell_count(source->dropped));
    }
    TABLE_ADD(table, cell_text(first->name), cell_text(source_status_name(telling->status)),
              cell_text(telling->reason), cell_count(dropped), cell_table(processes));
    return count;
}

struct error *sources_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    if (!table)
        return error_no_memory();
    SCOPED(vector) VECTOR(struct trace_source) sources = {0};
    VECTOR_EACH (source, &trace->sources)
        if (!vector_push(&sources, *source))
            return error_no_memory();
    vector_sort(&sources, compare_sources);
    for (size_t done = 0; done < sources.count;)
        done += add_source(trace, &sources.items[done], sources.count - done, table);
    return table_finish(&table, out);
}
