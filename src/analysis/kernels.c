#include "analysis/analysis.h"
#include "analysis/calls.h"
#include "analysis/kernel_names.h"
#include "analysis/places.h"
#include "base/intern.h"

static const struct column columns[] = {
    {"name", NULL},     {NULL, "Kernel"},   {"count", "Count"},    {"total_us", "Total"},
    {"share", "Share"}, {"class", "Class"}, {"tensor_core", "TC"}, {"operator", "Operator"},
    {"location", NULL}, {NULL, "Line"},
};

/** Three symbols: a kernel, and an operator and a Python line that launched it. */
struct launcher {
    uint32_t kernel, op, line;
};

struct kernel {
    uint64_t count;
    int64_t total;
    struct launcher main_launcher;
    int64_t main_launcher_time;
};

struct tally {
    const struct trace *trace;
    struct kernel *kernels; // by symbol
    int64_t total;
    struct interner launchers;
    VECTOR(int64_t) launcher_times;
};

static void scoped_tally(struct tally *tally)
{
    free(tally->kernels);
    interner_free(&tally->launchers);
    vector_free(&tally->launcher_times);
}

static bool add_kernel(struct tally *tally, const struct calls *calls, const struct event *event)
{
    struct kernel *kernel = &tally->kernels[event->symbol];
    kernel->count++;
    kernel->total = time_add(kernel->total, event->duration);
    tally->total = time_add(tally->total, event->duration);
    const struct launch *launch = calls_launch_of(calls, event);
    if (!launch)
        return true;

    struct launcher launcher = {event->symbol, calls->tree.items[launch->op].symbol,
                                calls_line_of(calls, tally->trace, launch->origin)};
    bool added;
    uint32_t id = intern(&tally->launchers, &launcher, sizeof(launcher), &added);
    if (!id || (added && !vector_push(&tally->launcher_times, 0)))
        return false;
    int64_t *time = &tally->launcher_times.items[id - 1];
    *time = time_add(*time, event->duration);
    if (*time >= kernel->main_launcher_time) {
        kernel->main_launcher = launcher;
        kernel->main_launcher_time = *time;
    }
    return true;
}

static struct error *add_process(struct tally *tally, uint32_t process)
{
    const struct trace *trace = tally->trace;
    if (!(trace->parts.items[process].kinds & KIND_BIT(EVENT_KERNEL)))
        return NULL;
    SCOPED(calls) struct calls calls = {0};
    struct error *error =
        calls_read(trace, process, PYTHON_KINDS | OPERATOR_KINDS | API_KINDS, &calls);
    if (error)
        return error;
    struct selection kernels = select_process(trace, process, KIND_BIT(EVENT_KERNEL));
    SCOPED(cursor) struct cursor *events = cursor_open(trace, kernels);
    for (const struct event *event; (event = cursor_next(events));)
        if (!add_kernel(tally, &calls, event))
            return error_no_memory();
    return cursor_failure(events);
}

static bool add_row(const struct tally *tally, uint32_t symbol, struct table *table)
{
    const struct symbol *symbols = tally->trace->symbols.items;
    const struct kernel *kernel = &tally->kernels[symbol];
    const char *name = symbols[symbol].name;
    const struct symbol *line = &symbols[kernel->main_launcher.line];
    enum tensor_core_use use = kernel_tensor_core_use(name);
    SCOPED(buffer) struct buffer short_name = {0};
    SCOPED(buffer) struct buffer place = {0};
    SCOPED(buffer) struct buffer brief_place = {0};
    TABLE_ADD(table, cell_text(name), cell_text(kernel_short_name(name, &short_name)),
              cell_count(kernel->count), cell_time(kernel->total),
              cell_share(kernel->total, tally->total),
              cell_text(kernel_class_name(kernel_class_of(name))),
              cell_if(use != TENSOR_CORE_UNKNOWN, cell_bool(use == TENSOR_CORE_YES)),
              cell_text(symbols[kernel->main_launcher.op].name),
              cell_text(place_in_full(line, &place)),
              cell_text(place_in_brief(line, &brief_place)));
    return !short_name.failed && !place.failed && !brief_place.failed;
}

struct error *kernels_table(const struct trace *trace, struct table **out)
{
    SCOPED(tally) struct tally tally = {.trace = trace};
    if (!(tally.kernels = calloc(trace->symbols.count, sizeof(*tally.kernels))))
        return error_no_memory();
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = add_process(&tally, process);
        if (error)
            return error;
    }

    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t symbol = 0; symbol < trace->symbols.count; symbol++)
        if (tally.kernels[symbol].count && !add_row(&tally, symbol, table))
            return error_no_memory();
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
