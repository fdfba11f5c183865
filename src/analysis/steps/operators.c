#include "analysis/steps/operators.h"

/** Asked of operators by start. */
struct asides {
    const struct activity *activity;
    size_t next;
    const struct episode *latest; // of input or saving
};

/** Whether the operator's time already counts as input or saving. */
static bool is_aside(struct asides *asides, const struct event *op)
{
    for (; asides->next < asides->activity->episodes.count; asides->next++) {
        const struct episode *episode = &asides->activity->episodes.items[asides->next];
        if (episode->start > op->start)
            break;
        if ((episode->role == ROLE_INPUT || episode->role == ROLE_CHECKPOINT) &&
            (!asides->latest || episode->end > asides->latest->end))
            asides->latest = episode;
    }
    return asides->latest && asides->latest->track == op->track && op->start < asides->latest->end;
}

struct error *step_operators_read(const struct trace *trace, uint32_t process,
                                  struct step_operators *rows)
{
    struct asides asides = {0};
    struct error *error = activity_of(trace, process, &asides.activity);
    if (error)
        return error;
    const struct event *steps = asides.activity->steps.steps.items;
    size_t count = asides.activity->steps.steps.count, at = 0;
    SCOPED(cursor)
    struct cursor *ops =
        cursor_open(trace, select_process(trace, process, KIND_BIT(EVENT_OPERATOR)));
    for (const struct event *op; (op = cursor_next(ops));) {
        while (at < count && event_end(&steps[at]) <= op->start)
            at++;
        if (at == count || op->start < steps[at].start || is_aside(&asides, op))
            continue;
        int64_t end = MIN(event_end(op), event_end(&steps[at]));
        cover_add(&rows[at].all, op->start, end);
        if (op->flags & EVENT_BACKWARD)
            cover_add(&rows[at].backward, op->start, end);
    }
    return cursor_failure(ops);
}
