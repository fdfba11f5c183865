#include "analysis/summary/highlights.h"

#include <math.h>

#include "analysis/analysis.h"
#include "analysis/calls/suspensions.h"
#include "base/print.h"

static const struct column columns[] = {{"source", NULL}, {"report", "Report"}, {"text", "Text"}};

/** Of a column's known cells. */
struct figures {
    size_t count;
    double sum, least, most;
};

static struct figures figures_of(const struct table *table, const char *column)
{
    struct figures figures = {.least = INFINITY, .most = -INFINITY};
    for (size_t row = 0; row < table->rows.count; row++) {
        struct cell cell = table_cell(table, row, column);
        bool is_real = cell.type == CELL_REAL || cell.type == CELL_SHARE;
        double value = is_real ? cell.real : (double)cell.integer;
        if (cell.type != CELL_NULL && isfinite(value))
            figures = (struct figures){figures.count + 1, figures.sum + value,
                                       fmin(figures.least, value), fmax(figures.most, value)};
    }
    return figures;
}

typedef void printer(struct buffer *out, int64_t value);

static void say(struct buffer *out, const char *lead, printer *print, double value)
{
    buffer_text(out, lead);
    print(out, llround(fmin(fmax(value, 0), 0x1p62)));
}

static void say_sum(struct buffer *out, const char *lead, printer *print, const struct table *table,
                    const char *column)
{
    struct figures figures = figures_of(table, column);
    if (figures.count)
        say(out, lead, print, figures.sum);
}

static void say_most(struct buffer *out, const char *lead, printer *print,
                     const struct table *table, const char *column)
{
    struct figures figures = figures_of(table, column);
    if (figures.count)
        say(out, lead, print, figures.most);
}

static void say_count(struct buffer *out, size_t count, const char *noun)
{
    print_grouped(out, (int64_t)count);
    buffer_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

static void say_first(struct buffer *out, const char *lead, printer *print,
                      const struct table *table, const char *column)
{
    struct cell cell = table_cell(table, 0, column);
    if (cell.type != CELL_NULL)
        say(out, lead, print, (double)cell.integer);
}

/** Times are not summed, since the kinds may be of different ranks. */
static void sum_up_collectives(const struct table *kinds, struct buffer *out)
{
    struct cell name = table_cell(kinds, 0, "name"), rate = table_cell(kinds, 0, "busbw_gb_per_s");
    say_sum(out, "", print_grouped, kinds, "count");
    buffer_printf(out, " in all; the costliest is %s",
                  name.type == CELL_NULL ? "unnamed" : name.text);
    say_first(out, " of ", print_bytes, kinds, "bytes");
    if (rate.type != CELL_NULL && rate.real >= 0.005)
        buffer_printf(out, " at %.2f GB/s", rate.real);
    say_first(out, ": total ", print_duration, kinds, "total_us");
    say_first(out, ", wait ", print_duration, kinds, "wait_us");
}

static void sum_up_flops(const struct table *operators, struct buffer *out)
{
    double flops = 0, time = 0;
    for (size_t row = 0; row < operators->rows.count; row++) {
        struct cell rate = table_cell(operators, row, "tflops");
        double own = (double)table_cell(operators, row, "total_us").integer;
        flops += rate.type == CELL_NULL ? 0 : rate.real * own;
        time += rate.type == CELL_NULL ? 0 : own;
    }
    if (time <= 0)
        return;
    bool is_small = flops < time;
    buffer_printf(out, "%.4g %cFLOP/s while products, convolutions and attention run",
                  (is_small ? 1000 : 1) * flops / time, is_small ? 'G' : 'T');
}

static void sum_up_memory(const struct table *devices, struct buffer *out)
{
    size_t fullest = 0;
    for (size_t row = 0; row < devices->rows.count; row++)
        if (table_cell(devices, row, "peak_allocated_bytes").integer >
            table_cell(devices, fullest, "peak_allocated_bytes").integer)
            fullest = row;
    say_most(out, "the highest peak of allocations is ", print_bytes, devices,
             "peak_allocated_bytes");
    struct cell rank = table_cell(devices, fullest, "rank");
    if (out->size && rank.type != CELL_NULL)
        say(out, ", on rank ", print_integer, (double)rank.integer);
}

static void sum_up_host_memory(const struct table *processes, struct buffer *out)
{
    bool is_estimate = figures_of(processes, "is_estimate").most > 0;
    const char *whose = processes->rows.count > 1 ? "a process's " : "";
    if (figures_of(processes, "peak_heap_bytes").count) {
        buffer_printf(out, "%sheap peaks at %s", whose, is_estimate ? "about " : "");
        say_most(out, "", print_bytes, processes, "peak_heap_bytes");
        say_most(out, " and ends at ", print_bytes, processes, "heap_bytes");
    }
    if (figures_of(processes, "peak_resident_bytes").count) {
        buffer_printf(out, "%sresident memory peaks at ", out->size ? "; " : whose);
        say_most(out, "", print_bytes, processes, "peak_resident_bytes");
    }
}

static void sum_up_gpus(const struct table *gpus, struct buffer *out)
{
    say_count(out, gpus->rows.count, "GPU");
    struct figures busy = figures_of(gpus, "utilization");
    struct figures throttled = figures_of(gpus, "throttled");
    if (busy.count)
        say(out, ", busy ", print_integer, 100 * busy.least);
    if (busy.count && round(100 * busy.most) > round(100 * busy.least))
        say(out, "% to ", print_integer, 100 * busy.most);
    buffer_text(out, busy.count ? "%" : "");
    say_most(out, "; memory used up to ", print_bytes, gpus, "peak_used_bytes");
    if (throttled.most >= 0.005)
        buffer_printf(out, "; throttled up to %.0f%% of the time", 100 * throttled.most);
}

static void say_traffic(const struct table *table, const char *noun, struct buffer *out)
{
    say_count(out, table->rows.count, noun);
    say_sum(out, ", sent ", print_bytes, table, "sent_bytes");
    say_sum(out, ", received ", print_bytes, table, "received_bytes");
}

static void sum_up_ports(const struct table *ports, struct buffer *out)
{
    say_traffic(ports, "port", out);
    say_sum(out, "; link errors: ", print_grouped, ports, "link_errors");
}

static void sum_up_connections(const struct table *connections, struct buffer *out)
{
    say_traffic(connections, "TCP socket", out);
    say_sum(out, "; retransmits: ", print_grouped, connections, "retransmits");
}

static void sum_up_scheduling(const struct table *processes, struct buffer *out)
{
    buffer_printf(out, "%.2f cores used", figures_of(processes, "cores_used").sum);
    struct figures throttled = figures_of(processes, "throttled_share");
    if (throttled.most >= 0.005)
        buffer_printf(out, ", throttled in up to %.0f%% of periods", 100 * throttled.most);
    say_most(out, "; a process's resident memory up to ", print_bytes, processes,
             "max_resident_bytes");
}

static const struct highlight {
    const char *report;
    void (*sum_up)(const struct table *rows, struct buffer *out); // of which there is at least one
} highlights[] = {
    {"collectives", sum_up_collectives},
    {"flops", sum_up_flops},
    {"memory", sum_up_memory},
    {"host_memory", sum_up_host_memory},
    {"dcgm", sum_up_gpus},
    {"rdma", sum_up_ports},
    {"net", sum_up_connections},
    {"scheduling", sum_up_scheduling},
    {"suspended", suspensions_sum_up},
};

static bool was_recorded(const struct trace *trace, const char *name)
{
    VECTOR_EACH (source, &trace->sources)
        if (source->status == SOURCE_RECORDED && strcmp(source->name, name) == 0)
            return true;
    return false;
}

struct error *highlights_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(highlights); i++) {
        const struct report *report = report_find(highlights[i].report);
        bool shows_heap = highlights[i].sum_up == sum_up_host_memory && was_recorded(trace, "heap");
        if (!shows_heap && !was_recorded(trace, report->source))
            continue;
        SCOPED(table) struct table *rows = NULL;
        struct error *error = report->run(trace, &rows);
        if (error)
            return error;
        SCOPED(buffer) struct buffer text = {0};
        if (rows->rows.count)
            highlights[i].sum_up(rows, &text);
        if (text.size)
            TABLE_ADD(table, cell_text(report->source), cell_text(report->name),
                      cell_text(buffer_string(&text)));
        if (text.failed)
            return error_no_memory();
    }
    return table_finish(&table, out);
}
