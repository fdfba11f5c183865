#include "analysis/activity.h"
#include "analysis/analysis.h"
#include "analysis/gpu/groups.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"
#include "analysis/samples/tables.h"
#include "base/intern.h"

static const struct column columns[] = {
    {"name", NULL},     {"short_name", "Kernel"}, GROUP_COLUMNS,         {"grid", "Grid"},
    {"block", "Block"}, {"class", "Class"},       {"tensor_core", "TC"}, {"operator", "Operator"},
    {"location", NULL}, {NULL, "Line"},           {NULL, "Full name"},
};

/** Three symbols: a kernel, and an operator and a Python line that launched it. */
struct launcher {
    uint32_t kernel, op, line;
};

struct kernel {
    struct launcher main_launcher;
    int64_t main_launcher_time;
    uint32_t longest_args;
};

struct tally {
    const struct trace *trace;
    bool takes_copies;
    struct groups durations; // by symbol; `extra` is the event's kind
    struct kernel *kernels;  // by symbol
    struct interner launchers;
    VECTOR(int64_t) launcher_times;
};

static void scoped_tally(struct tally *tally)
{
    scoped_groups(&tally->durations);
    free(tally->kernels);
    interner_free(&tally->launchers);
    vector_free(&tally->launcher_times);
}

static bool add_work(struct tally *tally, const struct calls *calls, const struct gpu_work *work)
{
    int64_t duration = work->end - work->start;
    struct group *group = groups_add(&tally->durations, work->symbol, duration);
    if (!group)
        return false;
    group->extra = work->kind;
    struct kernel *kernel = &tally->kernels[work->symbol];
    if (duration == group->max)
        kernel->longest_args = work->args;
    if (!work->has_launch)
        return true;

    struct launcher launcher = {work->symbol, calls->tree.items[work->launch.op].symbol,
                                calls_line_of(calls, tally->trace, work->launch.origin)};
    bool added;
    uint32_t id = intern(&tally->launchers, &launcher, sizeof(launcher), &added);
    if (!id || (added && !vector_push(&tally->launcher_times, 0)))
        return false;
    int64_t *time = &tally->launcher_times.items[id - 1];
    *time = time_add(*time, duration);
    if (*time >= kernel->main_launcher_time) {
        kernel->main_launcher = launcher;
        kernel->main_launcher_time = *time;
    }
    return true;
}

static struct error *add_process(void *context, uint32_t process, const struct activity *activity)
{
    (void)process;
    struct tally *tally = context;
    VECTOR_EACH (work, &activity->work)
        if ((work->kind == EVENT_KERNEL || tally->takes_copies) &&
            !add_work(tally, &activity->calls, work))
            return error_no_memory();
    return NULL;
}

static bool add_row(const struct tally *tally, struct group *group, struct table *table)
{
    const struct trace *trace = tally->trace;
    const struct symbol *symbols = trace->symbols.items;
    const struct kernel *kernel = &tally->kernels[group->key];
    const char *name = symbols[group->key].name;
    const struct symbol *line = &symbols[kernel->main_launcher.line];
    bool is_kernel = group->extra == EVENT_KERNEL;
    enum tensor_core_use use = is_kernel ? kernel_tensor_core_use(name) : TENSOR_CORE_NO;
    SCOPED(buffer) struct buffer short_name = {0};
    SCOPED(buffer) struct buffer grid = {0};
    SCOPED(buffer) struct buffer block = {0};
    SCOPED(buffer) struct buffer place = {0};
    SCOPED(buffer) struct buffer brief_place = {0};
    TABLE_ADD(table, cell_text(name), cell_text(kernel_short_name(name, &short_name)),
              GROUP_CELLS(&tally->durations, group),
              cell_text(kernel_dimensions(trace, kernel->longest_args, "grid", &grid)),
              cell_text(kernel_dimensions(trace, kernel->longest_args, "block", &block)),
              cell_text(is_kernel ? kernel_class_name(kernel_class_of(name)) : "memory"),
              cell_if(use != TENSOR_CORE_UNKNOWN, cell_bool(use == TENSOR_CORE_YES)),
              cell_text(symbols[kernel->main_launcher.op].name),
              cell_text(place_in_full(line, &place)), cell_text(place_in_brief(line, &brief_place)),
              cell_text(name));
    return !short_name.failed && !grid.failed && !block.failed && !place.failed &&
           !brief_place.failed;
}

static struct error *tabulate(const struct trace *trace, bool takes_copies, struct table **out)
{
    if (trace_is_history(trace))
        return sampled_kernels_table(trace, out);
    SCOPED(tally) struct tally tally = {.trace = trace, .takes_copies = takes_copies};
    if (!(tally.kernels = calloc(trace->symbols.count, sizeof(*tally.kernels))))
        return error_no_memory();
    struct error *error = activities_visit(trace, GPU_WORK_KINDS, add_process, &tally);
    if (error)
        return error;

    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (group, &tally.durations.list)
        if (!add_row(&tally, group, table))
            return error_no_memory();
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *kernels_table(const struct trace *trace, struct table **out)
{
    return tabulate(trace, false, out);
}

struct error *gpu_work_table(const struct trace *trace, struct table **out)
{
    return tabulate(trace, true, out);
}
