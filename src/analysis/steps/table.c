#include <math.h>

#include "analysis/analysis.h"
#include "analysis/cells.h"
#include "analysis/flops/tables.h"
#include "analysis/samples/step_times.h"
#include "analysis/samples/tables.h"
#include "analysis/steps/figures.h"
#include "analysis/steps/operators.h"
#include "base/bytes.h"

#define MOST_STORED_STEPS 500000

static const struct column columns[] = {
    {"step", "Step"},
    {"time_us", NULL},
    {NULL, "Time"},
    {"pid", NULL},
    {NULL, "PID"},
    {"rank", "Rank"},
    {"start_us", "Start"},
    {"duration_us", "Duration"},
    {"compute_us", "Compute"},
    {"communication_us", "Comm"},
    {"exposed_communication_us", "Exposed"},
    {"memory_us", "Memory"},
    {"input_us", "Input"},
    {"checkpoint_us", NULL},
    {NULL, "Saving"},
    {"micro_batches", "Batches"},
    {"updates", "Updates"},
    {"tokens", "Tokens"},
    {"requests", "Requests"},
    {"loss", "Loss"},
    {"grad_norm", "Grad norm"},
    {"loss_reason", NULL},
    {"complete", NULL},
    {"usual_us", "Usual"},
    {"outlier", NULL},
    {"operators_us", NULL},
    {"backward_us", NULL},
    {"flops", "FLOPs"},
    {"tflops", "TFLOP/s"},
    {"mfu", "MFU"},
    {"flops_coverage", "Counted"},
    {NULL, "Note"},
};

/** JSON has no number for these, so the reason must tell. */
static const char *loss_reason(const struct trace *trace, const struct event *step)
{
    struct cell loss = step_loss(trace, step);
    if (loss.type == CELL_NULL)
        return trace_text_arg(trace, step->args, "loss_reason");
    if (isnan(loss.real))
        return "the loss is NaN";
    return isinf(loss.real) ? "the loss is infinite" : NULL;
}

static const char *note_of(const struct trace *trace, const struct step_figures *row,
                           struct buffer *note)
{
    note->size = 0;
    if (!step_is_whole(row->step))
        buffer_text(note, "incomplete");
    if (row->is_outlier)
        buffer_printf(note, "outlier %.1fx", (double)row->step->duration / MAX(row->usual, 1));
    const char *reason = loss_reason(trace, row->step);
    if (reason)
        buffer_printf(note, "%s%s", note->size ? "; " : "", reason);
    return buffer_string(note);
}

static struct error *add_process(const struct trace *trace, uint32_t id, struct table *table)
{
    SCOPED(step_figures_list) struct step_figures_list list = {0};
    struct error *error = step_figures_read(trace, id, &list);
    const struct shaped *shaped = NULL;
    if (error || (list.rows.count && (error = shaped_of(trace, id, &shaped))))
        return error;

    const struct trace_process *process = &trace->processes.items[id];
    bool gpu_known = gpu_was_recorded(trace, id);
    bool python_known = trace_recorded(trace, id, "pystack", KIND_BIT(EVENT_PYTHON));
    bool input_known = python_known || trace_recorded(trace, id, "torch", OPERATOR_KINDS);
    bool host_communicates = false, saves = false;
    VECTOR_EACH (row, &list.rows) {
        host_communicates |= row->host[ROLE_COLLECTIVE] > 0;
        saves |= row->host[ROLE_CHECKPOINT] > 0;
    }
    bool computes_on_host =
        !gpu_known && list.rows.count && trace->parts.items[id].kinds & KIND_BIT(EVENT_OPERATOR);
    SCOPED(memory)
    struct step_operators *operators = calloc(list.rows.count + 1, sizeof(*operators));
    if (!operators)
        return error_no_memory();
    if (computes_on_host && (error = step_operators_read(trace, id, operators)))
        return error;
    SCOPED(buffer) struct buffer note = {0};
    SCOPED(buffer) struct buffer clock = {0};
    VECTOR_EACH (row, &list.rows) {
        const struct step_operators *ops = &operators[row - list.rows.items];
        const struct event *step = row->step;
        const struct arg *grad_norm = trace_arg(trace, step->args, "grad_norm", ARG_REAL);
        int64_t communication = time_add(row->gpu[WORK_COMMUNICATION], row->host[ROLE_COLLECTIVE]);
        struct cell checkpoint = cell_if(python_known, cell_time(row->host[ROLE_CHECKPOINT]));
        struct step_rates rates = step_rates_of(shaped, row - list.rows.items, step, row->gpu_busy);
        TABLE_ADD(table, cell_id(step->value), cell_instant(trace, step->start),
                  cell_clock(trace, step->start, &clock), cell_id(process->pid),
                  cell_if(process->rank < 0, cell_id(process->pid)), cell_id(process->rank),
                  cell_time(step->start - trace->origin), cell_time(step->duration),
                  cell_if(gpu_known, cell_time(row->gpu[WORK_COMPUTE])),
                  cell_if(gpu_known || host_communicates, cell_time(communication)),
                  cell_if(gpu_known, cell_time(row->exposed_communication)),
                  cell_if(gpu_known, cell_time(row->gpu[WORK_MEMORY])),
                  cell_if(input_known, cell_time(row->host[ROLE_INPUT])), checkpoint,
                  cell_if(saves, checkpoint), cell_of_arg(trace, step->args, "micro_batches"),
                  cell_of_arg(trace, step->args, "updates"), cell_known_count(row->tokens),
                  cell_known_count(row->requests), step_loss(trace, step),
                  grad_norm ? cell_real(grad_norm->real) : cell_null(),
                  cell_text(loss_reason(trace, step)), cell_bool(step_is_whole(step)),
                  cell_if(row->usual, cell_time(row->usual)), cell_bool(row->is_outlier),
                  cell_if(computes_on_host, cell_time(ops->all.length)),
                  cell_if(computes_on_host, cell_time(ops->backward.length)), rates.flops,
                  rates.tflops, rates.mfu, rates.coverage, cell_text(note_of(trace, row, &note)));
    }
    return note.failed ? error_no_memory() : NULL;
}

static struct error *refuse_too_many(const struct trace *trace)
{
    uint64_t count = 0;
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct step_times times;
        struct error *error = step_times_read(trace, process, &times);
        if (error)
            return error;
        if ((count += times.count) > MOST_STORED_STEPS)
            return error_new(ERROR_USAGE,
                             "that is over %d steps; narrow the range with --from, --to or --pid, "
                             "or have them summed up by 'gputap stats -r load'",
                             MOST_STORED_STEPS);
    }
    return NULL;
}

struct error *steps_table(const struct trace *trace, struct table **out)
{
    bool is_history = trace_is_history(trace);
    struct error *refusal = is_history ? refuse_too_many(trace) : NULL;
    if (refusal)
        return refusal;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = add_process(trace, process, table);
        if (error)
            return error;
    }
    // In a store, each run of the watch counts steps from its own start.
    table_sort(table, is_history ? "start_us" : "step", SMALLEST_FIRST);
    return table_finish(&table, out);
}
