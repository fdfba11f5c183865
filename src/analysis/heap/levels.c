// Each process's heap beside its resident memory: in all, and over time.
#include "analysis/counters/counters.h"
#include "analysis/heap/tables.h"
#include "analysis/heap/use.h"
#include "analysis/places.h"
#include "trace/counter_names.h"
#include "trace/kinds.h"
#include "trace/times.h"

#define INTERVALS 400

static const struct column total_columns[] = {
    HOST_OWNER_COLUMNS,
    {"peak_heap_bytes", "Heap peak"},
    {"peak_us", NULL},
    {"heap_bytes", "Heap at end"},
    {"total_bytes", "Allocated"},
    {"allocations", "Blocks"},
    {"is_estimate", NULL},
    {NULL, "Estimate"},
    {"peak_resident_bytes", "Resident peak"},
    {"resident_bytes", "Resident at end"},
    {"command", "Command"},
};

static const struct column series_columns[] = {
    HOST_OWNER_COLUMNS,
    {"start_us", "Start"},
    {"end_us", NULL},
    {"min_heap_bytes", "Least heap"},
    {"heap_bytes", "Most heap"},
    {"resident_bytes", "Resident"},
};

struct interval {
    int64_t least, most, resident; // UNKNOWN until they are
};

struct levels {
    struct heap_use use;
    int64_t live, peak_resident, last_resident;
    size_t reached; // the intervals before this one have their heap
    struct interval intervals[INTERVALS];
};

struct chart {
    int64_t start, width;
    VECTOR(struct levels *) processes; // NULL for one that has neither
    struct levels *reading;
};

static void scoped_chart(struct chart *chart)
{
    VECTOR_EACH (levels, &chart->processes) {
        if (*levels)
            scoped_heap_use(&(*levels)->use);
        free(*levels);
    }
    vector_free(&chart->processes);
}

static struct levels *levels_of(struct chart *chart, uint32_t process)
{
    struct levels **levels = &chart->processes.items[process];
    if (*levels || !(*levels = malloc(sizeof(**levels))))
        return *levels;
    **levels = (struct levels){.peak_resident = UNKNOWN, .last_resident = UNKNOWN};
    for (size_t i = 0; i < INTERVALS; i++)
        (*levels)->intervals[i] = (struct interval){UNKNOWN, UNKNOWN, UNKNOWN};
    return *levels;
}

static size_t interval_at(const struct chart *chart, int64_t time)
{
    return MIN(MAX(time - chart->start, 0) / chart->width, INTERVALS - 1);
}

static void note_heap(void *context, int64_t time, int64_t live)
{
    struct chart *chart = context;
    struct levels *levels = chart->reading;
    size_t now = interval_at(chart, time);
    for (levels->reached = levels->reached ?: now; levels->reached <= now; levels->reached++)
        levels->intervals[levels->reached].least = levels->intervals[levels->reached].most =
            levels->live;
    levels->live = MAX(live, 0);
    levels->intervals[now].least = MIN(levels->intervals[now].least, levels->live);
    levels->intervals[now].most = MAX(levels->intervals[now].most, levels->live);
}

static bool note_resident(void *context, const counter_list *list, size_t index, int64_t start,
                          int64_t end, double value)
{
    struct chart *chart = context;
    if (!counter_is(&list->items[index], CPU_RESIDENT) || !isfinite(value))
        return true;
    struct levels *levels = levels_of(chart, list->items[index].process);
    if (!levels)
        return false;
    levels->last_resident = counter_round(value);
    levels->peak_resident = MAX(levels->peak_resident, levels->last_resident);
    for (size_t i = interval_at(chart, start); i <= interval_at(chart, end); i++)
        levels->intervals[i].resident = MAX(levels->intervals[i].resident, levels->last_resident);
    return true;
}

static struct error *read_heap(const struct trace *trace, uint32_t process, struct chart *chart)
{
    if (!(chart->reading = levels_of(chart, process)))
        return error_no_memory();
    struct error *error = heap_use_read(trace, process, &(struct heap_visitor){note_heap, chart},
                                        &chart->reading->use);
    vector_free(&chart->reading->use.holders);
    note_heap(chart, trace->window.end, chart->reading->live);
    return error;
}

static struct error *chart_read(const struct trace *trace, struct chart *chart)
{
    chart->start = trace->window.start;
    chart->width = MAX(trace->window.end - trace->window.start, 0) / INTERVALS + 1;
    struct error *error = NULL;
    for (uint32_t process = 0; !error && process < trace->processes.count; process++) {
        if (!vector_push(&chart->processes, NULL))
            return error_no_memory();
        if (trace->parts.items[process].kinds & KIND_BIT(EVENT_HEAP))
            error = read_heap(trace, process, chart);
    }
    static const char *const sources[] = {"host_memory", "cpu"};
    for (size_t i = 0; !error && i < COUNT_OF(sources); i++) {
        SCOPED(vector) counter_list list = {0};
        error = counters_read(trace, sources[i], &(struct counter_visitor){note_resident, chart},
                              &list);
    }
    return error;
}

struct error *host_memory_table(const struct trace *trace, struct table **out)
{
    SCOPED(chart) struct chart chart = {0};
    struct error *error = chart_read(trace, &chart);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(total_columns, COUNT_OF(total_columns));
    SCOPED(buffer) struct buffer command = {0};
    for (uint32_t process = 0; process < chart.processes.count; process++) {
        const struct levels *levels = chart.processes.items[process];
        if (!levels)
            continue;
        const struct heap_holder *all = &levels->use.all;
        bool has_heap = levels->reached;
        TABLE_ADD(table, HOST_OWNER_CELLS(trace, process),
                  cell_if(has_heap, cell_bytes(all->at_peak.bytes)),
                  cell_if(all->peaks_seen, cell_time(levels->use.peak_time - trace->origin)),
                  cell_if(has_heap, cell_bytes(all->live.bytes)),
                  cell_if(has_heap, cell_bytes(all->allocated.bytes)),
                  cell_if(has_heap, cell_count(all->allocated.blocks)),
                  cell_if(has_heap, cell_bool(all->is_estimate)),
                  cell_if(all->is_estimate, cell_bool(true)),
                  cell_known_bytes(levels->peak_resident), cell_known_bytes(levels->last_resident),
                  cell_text(command_in_brief(trace->processes.items[process].command, &command)));
    }
    bool has_heap = false;
    VECTOR_EACH (levels, &chart.processes)
        has_heap |= *levels && (*levels)->reached;
    table_sort(table, has_heap ? "peak_heap_bytes" : "peak_resident_bytes", LARGEST_FIRST);
    return table_finish(&table, out);
}

struct error *host_memory_series_table(const struct trace *trace, struct table **out)
{
    SCOPED(chart) struct chart chart = {0};
    struct error *error = chart_read(trace, &chart);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(series_columns, COUNT_OF(series_columns));
    for (uint32_t process = 0; process < chart.processes.count; process++) {
        for (int i = 0; chart.processes.items[process] && i < INTERVALS; i++) {
            struct interval at = chart.processes.items[process]->intervals[i];
            if (at.most != UNKNOWN || at.resident != UNKNOWN)
                TABLE_ADD(table, HOST_OWNER_CELLS(trace, process),
                          cell_time(time_add(chart.start - trace->origin, i * chart.width)),
                          cell_time(time_add(chart.start - trace->origin, (i + 1) * chart.width)),
                          cell_known_bytes(at.least), cell_known_bytes(at.most),
                          cell_known_bytes(at.resident));
        }
    }
    return table_finish(&table, out);
}
