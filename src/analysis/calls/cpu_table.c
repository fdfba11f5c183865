// The time of the threads that do a process's work, by layer.
#include "analysis/activity.h"
#include "analysis/analysis.h"
#include "analysis/calls/waits.h"
#include "analysis/samples/coverage.h"
#include "trace/memo.h"

static const struct column columns[] = {
    {"rank", "Rank"}, {"pid", "PID"}, {"layer", "Layer"}, {"total_us", "Total"}, {"share", "Share"},
};

static const char *const layer_names[LAYER_COUNT] = {
    [LAYER_OWN_PYTHON] = "own Python",    [LAYER_LIBRARY_PYTHON] = "library Python",
    [LAYER_BUILTINS] = "built-ins",       [LAYER_GC] = "gc",
    [LAYER_OPERATORS] = "operators",      [LAYER_GPU_API] = "GPU API",
    [LAYER_GPU_WAIT] = "waiting for GPU", [LAYER_BLOCKED] = "blocked",
    [LAYER_RANGES] = "rest of ranges",
};

struct drivers {
    bool *drives_job; // by track
    bool are_found;   // only once a process has no memo, since it reads all events
};

static struct error *add_process(const struct trace *trace, uint32_t id, struct table *table,
                                 void *context)
{
    struct drivers *drivers = context;
    const struct activity *activity;
    struct error *error =
        drivers->are_found ? NULL : find_driving_threads(trace, drivers->drives_job);
    drivers->are_found = true;
    if (error || (error = activity_of(trace, id, &activity)))
        return error;
    int64_t times[LAYER_COUNT] = {0}, whole = 0;
    VECTOR_EACH (thread, &activity->calls.threads) {
        // Of the other threads, such as autograd's and a watchdog, only work in torch counts.
        for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
            bool is_torch = layer == LAYER_OPERATORS || layer == LAYER_GPU_API ||
                            layer == LAYER_GPU_WAIT || layer == LAYER_RANGES || layer == LAYER_GC;
            int64_t time = is_torch || drivers->drives_job[thread->track] ? thread->time[layer] : 0;
            times[layer] = time_add(times[layer], time);
            whole = time_add(whole, time);
        }
    }
    const struct trace_process *process = &trace->processes.items[id];
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        if (times[layer])
            TABLE_ADD(table, cell_id(process->rank), cell_id(process->pid),
                      cell_text(layer_names[layer]), cell_time(times[layer]),
                      cell_share(times[layer], whole));
    return NULL;
}

struct error *cpu_table(const struct trace *trace, struct table **out)
{
    SCOPED(memory) bool *drives_job = calloc(trace->tracks.count + 1, sizeof(*drives_job));
    if (!drives_job)
        return error_no_memory();
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    struct drivers drivers = {drives_job, .are_found = trace_is_history(trace)};
    struct error *error = NULL;
    for (uint32_t id = 0; id < trace->processes.count && !error; id++)
        if (trace->parts.items[id].kinds & (PYTHON_KINDS | OPERATOR_KINDS | API_KINDS))
            error = memo_rows(trace, id, "cpu", table, add_process, &drivers);
    if (error)
        return error;
    table_sort(table, "total_us", LARGEST_FIRST);
    return table_finish(&table, out);
}
