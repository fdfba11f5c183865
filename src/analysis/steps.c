#include <math.h>
#include <string.h>

#include "analysis/analysis.h"
#include "analysis/calls.h"
#include "analysis/gpu_time.h"
#include "analysis/step_list.h"

#define INPUT_PREFIX "enumerate(DataLoader)#"

static const struct column columns[] = {
    {"step", "Step"},
    {"pid", "PID"},
    {"rank", "Rank"},
    {"start_us", NULL},
    {"duration_us", "Duration"},
    {"compute_us", "Compute"},
    {"communication_us", "Comm"},
    {"memory_us", "Memory"},
    {"input_us", "Input"},
    {"micro_batches", "Batches"},
    {"updates", NULL},
    {"loss", "Loss"},
    {"loss_reason", "Note"},
};

struct step_time {
    int64_t gpu[WORK_CLASS_COUNT];
    struct cover input;
};

/** Work on two devices at once counts twice, so each step has covers for each of its devices. */
struct gpu_covers {
    VECTOR(struct cover) covers;
    struct map first_by_step_and_device;
};

static void scoped_gpu_covers(struct gpu_covers *gpu)
{
    vector_free(&gpu->covers);
    map_free(&gpu->first_by_step_and_device);
}

/** One cover for each class. NULL when out of memory. */
static struct cover *find_covers(struct gpu_covers *gpu, uint32_t step, int32_t device)
{
    uint64_t key = map_pair(step, device);
    const uint64_t *first = map_find(&gpu->first_by_step_and_device, key);
    if (first)
        return &gpu->covers.items[*first];
    if (!map_put(&gpu->first_by_step_and_device, key, gpu->covers.count))
        return NULL;
    for (int i = 0; i < WORK_CLASS_COUNT; i++)
        if (!vector_push(&gpu->covers, (struct cover){0}))
            return NULL;
    return &gpu->covers.items[gpu->covers.count - WORK_CLASS_COUNT];
}

static struct error *add_gpu_times(const struct trace *trace, uint32_t process,
                                   const struct step_list *list, struct step_time *times)
{
    SCOPED(calls) struct calls calls = {0};
    struct error *error = calls_read(trace, process, API_KINDS, &calls);
    if (error)
        return error;
    SCOPED(gpu_covers) struct gpu_covers gpu = {0};
    SCOPED(map) struct map classes = {0};
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, GPU_WORK_KINDS));
    for (const struct event *work; (work = cursor_next(events));) {
        const struct launch *launch = calls_launch_of(&calls, work);
        if (!launch && calls.launches.count)
            continue; // launched before the recording began
        size_t step = step_list_find(list, launch ? launch->start : work->start);
        if (step == list->steps.count)
            continue;
        struct cover *covers = find_covers(&gpu, step, trace->tracks.items[work->track].device);
        if (!covers)
            return error_no_memory();
        enum work_class class = work_class_of(trace, work, &classes);
        int64_t before = covers[class].length;
        cover_add(&covers[class], work->start, event_end(work));
        times[step].gpu[class] = time_add(times[step].gpu[class], covers[class].length - before);
    }
    return cursor_failure(events);
}

static struct error *add_input_times(const struct trace *trace, uint32_t process,
                                     const struct step_list *list, struct step_time *times)
{
    const struct event *steps = list->steps.items;
    size_t first = 0; // no earlier step can meet a later range
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, OPERATOR_KINDS));
    for (const struct event *range; (range = cursor_next(events));) {
        const char *name = trace->symbols.items[range->symbol].name;
        if (strncmp(name, INPUT_PREFIX, strlen(INPUT_PREFIX)) != 0)
            continue;
        int64_t end = event_end(range);
        while (first < list->steps.count && event_end(&steps[first]) <= range->start)
            first++;
        for (size_t i = first; i < list->steps.count && steps[i].start < end; i++) {
            cover_add(&times[i].input, MAX(range->start, steps[i].start),
                      MIN(end, event_end(&steps[i])));
            first = i; // those before it are covered up to their ends
        }
    }
    return cursor_failure(events);
}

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

static struct error *add_process(const struct trace *trace, uint32_t id, struct table *table)
{
    SCOPED(step_list) struct step_list list = {0};
    struct error *error = step_list_read(trace, id, &list);
    if (error || !list.steps.count)
        return error;
    SCOPED(memory) struct step_time *times = calloc(list.steps.count, sizeof(*times));
    if (!times)
        return error_no_memory();
    if ((error = add_gpu_times(trace, id, &list, times)) ||
        (error = add_input_times(trace, id, &list, times)))
        return error;

    const struct trace_process *process = &trace->processes.items[id];
    bool gpu_known = gpu_was_recorded(trace, id);
    bool input_known = trace_recorded(trace, id, "torch", OPERATOR_KINDS);
    for (size_t i = 0; i < list.steps.count; i++) {
        const struct event *step = &list.steps.items[i];
        const int64_t *gpu = times[i].gpu;
        TABLE_ADD(table, cell_id(step->value), cell_id(process->pid), cell_id(process->rank),
                  cell_time(step->start - trace->window.start), cell_time(step->duration),
                  cell_if(gpu_known, cell_time(gpu[WORK_COMPUTE])),
                  cell_if(gpu_known, cell_time(gpu[WORK_COMMUNICATION])),
                  cell_if(gpu_known, cell_time(gpu[WORK_MEMORY])),
                  cell_if(input_known, cell_time(times[i].input.length)),
                  cell_of_arg(trace, step->args, "micro_batches"),
                  cell_of_arg(trace, step->args, "updates"), step_loss(trace, step),
                  cell_text(loss_reason(trace, step)));
    }
    return NULL;
}

struct error *steps_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = add_process(trace, process, table);
        if (error)
            return error;
    }
    table_sort(table, "step", SMALLEST_FIRST);
    return table_finish(&table, out);
}
