// How long each kernel's launch call took, and how long the kernel then waited to start.
#include "analysis/activity.h"
#include "analysis/analysis.h"
#include "analysis/gpu/groups.h"
#include "analysis/gpu/kernel_names.h"

static const struct column columns[] = {
    {"name", NULL},
    {"short_name", "Kernel"},
    {"count", "Count"},
    {"total_us", "Total"},
    {"median_us", "Median run"},
    {"call_median_us", "Call"},
    {"delay_mean_us", "Mean delay"},
    {"delay_median_us", "Delay"},
    {"delay_min_us", "Min delay"},
    {"delay_max_us", "Max delay"},
    {"skewed", NULL},
    {NULL, "Skewed"},
    {NULL, "Full name"},
};

/** All by symbol. */
struct launches {
    struct groups runs, calls, delays; // a delay's `extra` counts the skewed
};

static void scoped_launches(struct launches *launches)
{
    scoped_groups(&launches->runs);
    scoped_groups(&launches->calls);
    scoped_groups(&launches->delays);
}

static struct error *add_process(void *context, uint32_t process, const struct activity *activity)
{
    (void)process;
    struct launches *launches = context;
    VECTOR_EACH (work, &activity->work) {
        if (work->kind != EVENT_KERNEL || !work->has_launch)
            continue;
        const struct launch *call = &work->launch;
        struct group *delays =
            groups_add(&launches->delays, work->symbol, MAX(work->start - call->end, 0));
        if (!delays || !groups_add(&launches->runs, work->symbol, work->end - work->start) ||
            !groups_add(&launches->calls, work->symbol, call->end - call->start))
            return error_no_memory();
        delays->extra += work_skew(work) > 0;
    }
    return NULL;
}

struct error *launches_table(const struct trace *trace, struct table **out)
{
    SCOPED(launches) struct launches launches = {0};
    struct error *error = activities_visit(trace, GPU_WORK_KINDS, add_process, &launches);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    SCOPED(buffer) struct buffer short_name = {0};
    VECTOR_EACH (runs, &launches.runs.list) {
        struct group *delays = groups_find(&launches.delays, runs->key);
        const char *name = trace->symbols.items[runs->key].name;
        int64_t count = runs->values.count;
        TABLE_ADD(table, cell_text(name), cell_text(kernel_short_name(name, &short_name)),
                  cell_count(count), cell_time(runs->total), group_median(runs),
                  group_median(groups_find(&launches.calls, runs->key)),
                  cell_time(delays->total / count), group_median(delays), cell_time(delays->min),
                  cell_time(delays->max), cell_count(delays->extra),
                  cell_if(delays->extra, cell_count(delays->extra)), cell_text(name));
    }
    table_sort(table, "total_us", LARGEST_FIRST);
    return short_name.failed ? error_no_memory() : table_finish(&table, out);
}
