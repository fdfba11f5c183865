#include "analysis/steps/list.h"

struct error *step_list_read(const struct trace *trace, uint32_t process, struct step_list *list)
{
    struct selection steps = select_process(trace, process, KIND_BIT(EVENT_STEP));
    SCOPED(cursor) struct cursor *events = cursor_open(trace, steps);
    for (const struct event *step; (step = cursor_next(events));)
        if (!vector_push(&list->steps, *step))
            return error_no_memory();
    return cursor_failure(events);
}

size_t step_list_find(const struct step_list *list, int64_t time)
{
    size_t begun = vector_count_up_to(&list->steps, start, time);
    return begun && time < event_end(&list->steps.items[begun - 1]) ? begun - 1 : list->steps.count;
}

struct cell step_loss(const struct trace *trace, const struct event *step)
{
    const struct arg *loss = trace_arg(trace, step->args, "loss", ARG_REAL);
    return loss ? cell_real(loss->real) : cell_null();
}

struct cell cell_of_arg(const struct trace *trace, uint32_t args, const char *key)
{
    const struct arg *arg = trace_arg(trace, args, key, ARG_INTEGER);
    return arg ? cell_count(arg->integer) : cell_null();
}
