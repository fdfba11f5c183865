// GPU time by the Python line, or by the range, that asked for it.
#include "analysis/activity.h"
#include "analysis/analysis.h"
#include "analysis/gpu/groups.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"

static const struct column line_columns[] = {
    {"location", NULL},   {"file", NULL},        {"line", NULL},    {NULL, "Line"},
    {"name", "Function"}, {"count", "Launches"}, {"gpu_us", "GPU"}, {"share", "Share"},
};

static const struct column range_columns[] = {
    {"range", "Range"}, {"name", NULL},      {"short_name", "Kernel"},
    GROUP_COLUMNS,      {NULL, "Full name"},
};

struct rollup {
    const struct trace *trace;
    struct groups groups;
};

static void scoped_rollup(struct rollup *rollup)
{
    scoped_groups(&rollup->groups);
}

static struct error *add_lines(void *context, uint32_t process, const struct activity *activity)
{
    (void)process;
    struct rollup *rollup = context;
    VECTOR_EACH (work, &activity->work) {
        uint32_t line = calls_line_of(&activity->calls, rollup->trace, work->launch.origin);
        if (!groups_add(&rollup->groups, line, work->end - work->start))
            return error_no_memory();
    }
    return NULL;
}

struct error *lines_table(const struct trace *trace, struct table **out)
{
    SCOPED(rollup) struct rollup rollup = {.trace = trace};
    struct error *error = activities_visit(trace, GPU_WORK_KINDS, add_lines, &rollup);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(line_columns, COUNT_OF(line_columns));
    SCOPED(buffer) struct buffer place = {0};
    SCOPED(buffer) struct buffer brief_place = {0};
    bool knows_any = rollup.groups.list.count > 1 || !groups_find(&rollup.groups, 0);
    VECTOR_EACH (group, &rollup.groups.list) {
        const struct symbol *line = &trace->symbols.items[group->key];
        if (knows_any)
            TABLE_ADD(table, cell_text(place_in_full(line, &place)), cell_text(line->file),
                      cell_if(line->line, cell_id(line->line)),
                      cell_text(group->key ? place_in_brief(line, &brief_place) : "(unknown)"),
                      cell_text(line->name), cell_count(group->values.count),
                      cell_time(group->total), cell_share(group->total, rollup.groups.total));
    }
    table_sort(table, "gpu_us", LARGEST_FIRST);
    return place.failed || brief_place.failed ? error_no_memory() : table_finish(&table, out);
}

static struct error *add_ranges(void *context, uint32_t process, const struct activity *activity)
{
    (void)process;
    struct rollup *rollup = context;
    const struct call *tree = activity->calls.tree.items;
    VECTOR_EACH (work, &activity->work) {
        uint32_t range = tree[work->launch.op].holder;
        if (range && work->kind == EVENT_KERNEL &&
            !groups_add(&rollup->groups, map_pair(tree[range].symbol, work->symbol),
                        work->end - work->start))
            return error_no_memory();
    }
    return NULL;
}

struct error *range_kernels_table(const struct trace *trace, struct table **out)
{
    SCOPED(rollup) struct rollup rollup = {.trace = trace};
    struct error *error = activities_visit(trace, GPU_WORK_KINDS, add_ranges, &rollup);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(range_columns, COUNT_OF(range_columns));
    SCOPED(buffer) struct buffer short_name = {0};
    VECTOR_EACH (group, &rollup.groups.list) {
        const char *name = trace->symbols.items[(uint32_t)group->key].name;
        TABLE_ADD(table, cell_text(trace->symbols.items[group->key >> 32].name), cell_text(name),
                  cell_text(kernel_short_name(name, &short_name)),
                  GROUP_CELLS(&rollup.groups, group), cell_text(name));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return short_name.failed ? error_no_memory() : table_finish(&table, out);
}
