#include "analysis/diff/choice.h"

#include <errno.h>
#include <inttypes.h>

#include "analysis/steps/list.h"
#include "trace/kept.h"

struct error *diff_parse_step(const char *option, const char *text, struct diff_choice *side)
{
    const char *digits = strchr(text, '#') ? strchr(text, '#') + 1 : text;
    char *end;
    errno = 0;
    side->step = strtoll(digits, &end, 10);
    side->has_step = true;
    if (end == digits || *end || errno || side->step < 0)
        return error_new(ERROR_USAGE, "%s takes the number of a step, not '%s'", option, text);
    return NULL;
}

static int shortest_first(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->duration != b->duration ? COMPARE(a->duration, b->duration)
                                      : COMPARE(a->value, b->value);
}

struct error *diff_choose_steps(const struct trace *trace, struct diff_choice *baseline,
                                struct diff_choice *comparison)
{
    SCOPED(step_list) struct step_list all = {0};
    for (uint32_t id = 0; id < trace->processes.count; id++) {
        if (baseline->rank != UNKNOWN && trace->processes.items[id].rank != baseline->rank)
            continue;
        SCOPED(step_list) struct step_list list = {0};
        struct error *error = step_list_read(trace, id, &list);
        if (error)
            return error;
        VECTOR_EACH (step, &list.steps)
            if (step_is_whole(step) && !vector_push(&all.steps, *step))
                return error_no_memory();
    }
    vector_sort(&all.steps, shortest_first);
    VECTOR_EACH (step, &all.steps)
        if (!comparison->has_step && !(baseline->has_step && step->value == baseline->step))
            comparison->step = step->value;
    size_t others = 0;
    VECTOR_EACH (step, &all.steps)
        if (step->value != comparison->step)
            all.steps.items[others++] = *step;
    if (comparison->step == UNKNOWN || (!baseline->has_step && !others))
        return error_new(ERROR_NOT_FOUND,
                         "the trace has fewer than two whole steps%s; name a second trace, or two "
                         "ranks with --baseline-rank and --comparison-rank",
                         baseline->rank == UNKNOWN ? "" : " on that rank");
    if (!baseline->has_step)
        baseline->step = all.steps.items[(others - 1) / 2].value;
    for (size_t i = 0; i < others && !baseline->has_step; i++)
        if (step_is_kept_as(trace, &all.steps.items[i], KEPT_AS_NORMAL))
            baseline->step = all.steps.items[i].value;
    baseline->has_step = comparison->has_step = true;
    return NULL;
}

struct error *diff_compare_choices(struct diff_choice *baseline, struct diff_choice *comparison,
                                   struct diff *diff)
{
    struct error *error = NULL;
    if (baseline->trace == comparison->trace && baseline->rank == comparison->rank &&
        !(baseline->has_step && comparison->has_step))
        error = diff_choose_steps(baseline->trace, baseline, comparison);
    return error ? error : diff_compare(diff_side_of(baseline), diff_side_of(comparison), diff);
}

const char *diff_choice_label(const struct diff_choice *side, struct buffer *text)
{
    buffer_text(text, side->name);
    if (side->rank != UNKNOWN)
        buffer_printf(text, ", rank %d", side->rank);
    if (side->has_step)
        buffer_printf(text, ", step %" PRId64, side->step);
    return buffer_string(text);
}
