#include <string.h>

#include "analysis/analysis.h"
#include "analysis/step_list.h"

static const struct column columns[] = {
    {"pid", "PID"},         {"container_pid", "In container"},
    {"rank", "Rank"},       {"world_size", NULL},
    {"host", NULL},         {NULL, "Host"},
    {"steps", "Steps"},     {"median_step_us", "Median step"},
    {"loss", "Last loss"},  {"step_boundary", NULL},
    {"command", "Command"}, {"python", NULL},
    {"torch", NULL},        {"cuda", NULL},
};

static int compare_durations(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return COMPARE(a->duration, b->duration);
}

/** Leaves the whole steps in the list, shortest first. */
static struct cell median_step(struct step_list *list)
{
    size_t count = 0;
    VECTOR_EACH (step, &list->steps)
        if (step_is_whole(step))
            list->steps.items[count++] = *step;
    list->steps.count = count;
    if (!count)
        return cell_null();
    vector_sort(&list->steps, compare_durations);
    int64_t lower = list->steps.items[(count - 1) / 2].duration;
    return cell_time(lower + (list->steps.items[count / 2].duration - lower) / 2);
}

static struct error *add_process(const struct trace *trace, uint32_t id, bool shows_host,
                                 struct table *table)
{
    SCOPED(step_list) struct step_list list = {0};
    struct error *error = step_list_read(trace, id, &list);
    if (error)
        return error;
    struct cell loss = cell_null();
    for (size_t i = list.steps.count; i-- > 0 && loss.type == CELL_NULL;)
        loss = step_loss(trace, &list.steps.items[i]);
    struct cell median = median_step(&list);

    const struct trace_process *process = &trace->processes.items[id];
    struct cell host = cell_text(trace->hosts.items[process->host].name);
    bool steps_known = trace_recorded(trace, id, "steps", KIND_BIT(EVENT_STEP));
    TABLE_ADD(table, cell_id(process->pid), cell_id(process->container_pid), cell_id(process->rank),
              cell_of_arg(trace, process->args, "world_size"), host, cell_if(shows_host, host),
              cell_if(steps_known, cell_count(list.steps.count)), median, loss,
              cell_text(trace_text_arg(trace, process->args, "step_boundary")),
              cell_text(process->command),
              cell_text(trace_text_arg(trace, process->args, "python")),
              cell_text(trace_text_arg(trace, process->args, "torch")),
              cell_text(trace_text_arg(trace, process->args, "cuda")));
    return NULL;
}

static bool has_several_hosts(const struct trace *trace)
{
    VECTOR_EACH (host, &trace->hosts)
        if (strcmp(host->name, trace->hosts.items[0].name) != 0)
            return true;
    return false;
}

struct error *processes_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    bool shows_hosts = has_several_hosts(trace);
    // Those that step come first: a short list should show the workers, not their loaders.
    for (int stepping = 1; stepping >= 0; stepping--) {
        for (uint32_t id = 0; id < trace->processes.count; id++) {
            if (!!(trace->parts.items[id].kinds & KIND_BIT(EVENT_STEP)) != stepping)
                continue;
            struct error *error = add_process(trace, id, shows_hosts, table);
            if (error)
                return error;
        }
    }
    return table_finish(&table, out);
}
