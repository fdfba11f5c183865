#include "analysis/counters/scheduling.h"

#include <string.h>

#include "analysis/counters/counters.h"
#include "base/keyed.h"
#include "base/map.h"
#include "trace/counter_names.h"

static void add_total(struct schedule *totals, const struct counter_series *series)
{
    if (counter_is(series, CPU_RUNNING))
        totals->running = counter_duration(series);
    else if (counter_is(series, CPU_RUNNABLE))
        totals->runnable = counter_duration(series);
    else if (counter_is(series, CPU_VOLUNTARY))
        totals->voluntary = counter_total(series);
    else if (counter_is(series, CPU_INVOLUNTARY))
        totals->involuntary = counter_total(series);
}

static void add_to_process(struct process_schedule *process, const struct counter_series *series)
{
    add_total(&process->totals, series);
    if (counter_is(series, CPU_RUNNING)) {
        process->totals.observed = counter_time(series);
    } else if (counter_is(series, CPU_ALLOWED)) {
        process->allowed = series->last;
    } else if (counter_is(series, CPU_QUOTA)) {
        process->quota = series->last;
    } else if (counter_is(series, CPU_PERIODS)) {
        process->periods = counter_total(series);
    } else if (counter_is(series, CPU_THROTTLED_PERIODS)) {
        process->throttled_periods = counter_total(series);
    } else if (counter_is(series, CPU_THROTTLED)) {
        process->throttled = counter_duration(series);
    } else if (counter_is(series, CPU_RESIDENT)) {
        process->resident = counter_round(series->last);
        process->most_resident = counter_round(MAX(series->max, series->last));
    }
}

static bool add_to_thread(struct scheduling *scheduling, struct map *numbers,
                          const struct counter_series *series)
{
    size_t known = scheduling->threads.count;
    struct thread_schedule *thread =
        keyed_item(&scheduling->threads, numbers, map_pair(series->process, series->subject_id),
                   (struct thread_schedule){
                       {.process = series->process}, series->subject_id, series->subject, UNKNOWN});
    if (!thread)
        return false;
    scheduling->processes[series->process].threads += scheduling->threads.count - known;
    add_total(&thread->totals, series);
    if (counter_is(series, CPU_ALIVE))
        thread->totals.observed = counter_duration(series);
    else if (counter_is(series, CPU_CORE))
        thread->core = counter_round(series->last);
    return true;
}

struct error *scheduling_read(const struct trace *trace, struct scheduling *scheduling)
{
    scheduling->processes = calloc(trace->processes.count + 1, sizeof(*scheduling->processes));
    if (!scheduling->processes)
        return error_no_memory();
    SCOPED(vector) counter_list list = {0};
    struct error *error = counters_read(trace, "cpu", NULL, &list);
    if (error)
        return error;
    SCOPED(map) struct map numbers = {0}; // of the threads, from 1
    VECTOR_EACH (series, &list) {
        scheduling->processes[series->process].totals.process = series->process;
        if (!series->subject)
            add_to_process(&scheduling->processes[series->process], series);
        else if (!add_to_thread(scheduling, &numbers, series))
            return error_no_memory();
    }
    return NULL;
}

void scoped_scheduling(struct scheduling *scheduling)
{
    free(scheduling->processes);
    vector_free(&scheduling->threads);
}

static const struct column thread_columns[] = {
    {"pid", "PID"},
    {"rank", "Rank"},
    {"thread", "Thread"},
    {"name", "Name"},
    {"running_us", "Running"},
    {"runnable_us", "Runnable"},
    {"blocked_us", "Blocked"},
    {"core", "Core"},
    {"voluntary_switches", "Slept"},
    {"involuntary_switches", "Preempted"},
};

struct error *threads_table(const struct trace *trace, struct table **out)
{
    SCOPED(scheduling) struct scheduling scheduling = {0};
    struct error *error = scheduling_read(trace, &scheduling);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(thread_columns, COUNT_OF(thread_columns));
    VECTOR_EACH (thread, &scheduling.threads) {
        const struct schedule *totals = &thread->totals;
        if (!totals->observed)
            continue;
        const struct trace_process *process = &trace->processes.items[totals->process];
        const char *id = strrchr(thread->subject, ' ');
        SCOPED(memory)
        char *name = strndup(thread->subject, id ? (size_t)(id - thread->subject) : SIZE_MAX);
        TABLE_ADD(table, cell_id(process->pid), cell_id(process->rank), cell_id(thread->id),
                  cell_text(name), cell_time(totals->running), cell_time(totals->runnable),
                  cell_time(MAX(0, totals->observed - totals->running - totals->runnable)),
                  cell_id(thread->core), cell_count(totals->voluntary),
                  cell_count(totals->involuntary));
    }
    table_sort(table, "running_us", LARGEST_FIRST);
    return table_finish(&table, out);
}

static const struct column process_columns[] = {
    {"pid", "PID"},
    {"rank", "Rank"},
    {"threads", "Threads"},
    {"running_us", "Running"},
    {"runnable_us", "Runnable"},
    {"cores_used", "Cores"},
    {"cores_allowed", "Allowed"},
    {"quota_cores", "Quota"},
    {"throttled_share", "Throttled"},
    {"throttled_us", NULL},
    {"periods", NULL},
    {"throttled_periods", NULL},
    {"resident_bytes", "Resident"},
    {"max_resident_bytes", "Peak"},
};

struct error *scheduling_table(const struct trace *trace, struct table **out)
{
    SCOPED(scheduling) struct scheduling scheduling = {0};
    struct error *error = scheduling_read(trace, &scheduling);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(process_columns, COUNT_OF(process_columns));
    VECTOR_EACH (process, &trace->processes) {
        const struct process_schedule *row =
            &scheduling.processes[process - trace->processes.items];
        bool has_quota = row->quota > 0;
        if (row->totals.observed)
            TABLE_ADD(table, cell_id(process->pid), cell_id(process->rank),
                      cell_if(row->threads, cell_count(row->threads)),
                      cell_time(row->totals.running),
                      cell_if(row->threads, cell_time(row->totals.runnable)),
                      cell_real((double)row->totals.running / (double)row->totals.observed),
                      cell_if(row->allowed > 0, cell_count(counter_round(row->allowed))),
                      cell_if(has_quota, cell_real(row->quota)),
                      cell_share(row->throttled_periods, row->periods),
                      cell_if(has_quota, cell_time(row->throttled)),
                      cell_if(has_quota, cell_count(row->periods)),
                      cell_if(has_quota, cell_count(row->throttled_periods)),
                      cell_if(row->most_resident, cell_bytes(row->resident)),
                      cell_if(row->most_resident, cell_bytes(row->most_resident)));
    }
    table_sort(table, "running_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
