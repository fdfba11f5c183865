#include <string.h>

#include "analysis/analysis.h"
#include "analysis/cells.h"
#include "analysis/median.h"
#include "analysis/places.h"
#include "analysis/samples/coverage.h"
#include "analysis/samples/step_times.h"
#include "analysis/steps/figures.h"
#include "base/bytes.h"
#include "trace/memo.h"

static const struct column columns[] = {
    {"pid", "PID"},
    {"container_pid", "In container"},
    {"rank", "Rank"},
    {"world_size", NULL},
    {"host", NULL},
    {NULL, "Host"},
    {"steps", "Steps"},
    {"outlier_steps", NULL},
    {"median_step_us", "Median step"},
    {"unrecorded_step_us", NULL},
    {"capture_slowdown", NULL},
    {"loss", "Last loss"},
    {"step_boundary", NULL},
    {"command", NULL},
    {NULL, "Command"},
    {"python", NULL},
    {"torch", NULL},
    {"cuda", NULL},
    {"engine", NULL},
    {"engine_reason", NULL},
    {"engine_stop_us", NULL},
};

struct stepping {
    int64_t count, median;
    struct cell outliers, loss;
};

static struct error *read_stepping(const struct trace *trace, uint32_t id, struct stepping *out)
{
    if (trace_is_history(trace)) {
        struct step_times times;
        struct error *error = step_times_read(trace, id, &times);
        *out = (struct stepping){.count = times.count, .median = times.median};
        return error;
    }
    SCOPED(step_figures_list) struct step_figures_list list = {0};
    struct error *error = step_figures_read(trace, id, &list);
    if (error)
        return error;
    SCOPED(vector) VECTOR(int64_t) durations = {0};
    struct cell loss = cell_null();
    int64_t outliers = 0;
    VECTOR_EACH (row, &list.rows) {
        if (step_is_whole(row->step) && !vector_push(&durations, row->step->duration))
            return error_no_memory();
        struct cell own_loss = step_loss(trace, row->step);
        loss = own_loss.type == CELL_NULL ? loss : own_loss;
        outliers += row->is_outlier;
    }
    int64_t median = durations.count ? median_of(durations.items, durations.count) : 0;
    *out = (struct stepping){durations.count, median, cell_count(outliers), loss};
    return NULL;
}

static struct error *recall_or_read(const struct trace *trace, uint32_t id, struct stepping *steps)
{
    SCOPED(memo) struct memo memo = {.trace = trace, .process = id, .name = "steps"};
    if (!memo_recall(&memo)) {
        struct error *error = read_stepping(trace, id, steps);
        if (error || !memo_begin(&memo))
            return error;
    }
    memo_integer(&memo, &steps->count, 0, INT64_MAX);
    memo_integer(&memo, &steps->median, 0, TIME_LIMIT);
    memo_cell(&memo, &steps->outliers);
    memo_cell(&memo, &steps->loss);
    return memo_end(&memo);
}

static struct error *add_process(const struct trace *trace, uint32_t id, struct table *table)
{
    struct stepping steps = {0};
    struct error *error = recall_or_read(trace, id, &steps);
    if (error)
        return error;
    const struct trace_process *process = &trace->processes.items[id];
    int64_t unrecorded = MAX(cell_of_arg(trace, process->args, "unrecorded_step_ns").integer, 0);
    int64_t engine_stop = cell_of_arg(trace, process->args, "engine_stop_ns").integer;
    struct cell host = cell_text(trace->hosts.items[process->host].name);
    bool steps_known = trace_recorded(trace, id, "steps", KIND_BIT(EVENT_STEP));
    SCOPED(buffer) struct buffer command = {0};
    TABLE_ADD(table, cell_id(process->pid), cell_id(process->container_pid), cell_id(process->rank),
              cell_of_arg(trace, process->args, "world_size"), host,
              cell_host_if_several(trace, id), cell_if(steps_known, cell_count(steps.count)),
              cell_if(steps_known, steps.outliers), cell_if(steps.count, cell_time(steps.median)),
              cell_if(unrecorded, cell_time(unrecorded)),
              cell_if(steps.count, cell_share(steps.median - unrecorded, unrecorded)), steps.loss,
              cell_text(trace_text_arg(trace, process->args, "step_boundary")),
              cell_text(process->command), cell_text(command_in_brief(process->command, &command)),
              cell_text(trace_text_arg(trace, process->args, "python")),
              cell_text(trace_text_arg(trace, process->args, "torch")),
              cell_text(trace_text_arg(trace, process->args, "cuda")),
              cell_text(trace_text_arg(trace, process->args, "engine")),
              cell_text(trace_text_arg(trace, process->args, "engine_reason")),
              cell_if(engine_stop > 0, cell_time(engine_stop)));
    return command.failed ? error_no_memory() : NULL;
}

/** A diagnosis keeps its notes on a host in a process that never ran. */
static bool stands_for_host(const struct trace *trace, uint32_t id)
{
    const struct trace_process *process = &trace->processes.items[id];
    return !process->pid && process->rank == UNKNOWN && !trace->parts.items[id].sources.count &&
           trace->parts.items[id].kinds == KIND_BIT(EVENT_MARK);
}

/** A short list should show the workers, not their loaders or the shells that started them. */
enum prominence {
    STEPS,
    COMPUTES,
    HELPS
};

static enum prominence prominence_of(const struct trace *trace, uint32_t id)
{
    uint64_t kinds = trace->parts.items[id].kinds;
    if (kinds & KIND_BIT(EVENT_STEP))
        return STEPS;
    const struct trace_process *process = &trace->processes.items[id];
    bool computes = kinds & (PYTHON_KINDS | OPERATOR_KINDS | API_KINDS | GPU_WORK_KINDS) ||
                    cell_of_arg(trace, process->args, "python").type != CELL_NULL;
    return computes || process->rank != UNKNOWN ? COMPUTES : HELPS;
}

struct error *processes_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (enum prominence prominence = STEPS; prominence <= HELPS; prominence++) {
        for (uint32_t id = 0; id < trace->processes.count; id++) {
            if (prominence_of(trace, id) != prominence || stands_for_host(trace, id))
                continue;
            struct error *error = add_process(trace, id, table);
            if (error)
                return error;
        }
    }
    return table_finish(&table, out);
}
