#include "analysis/rules/growth.h"

static struct diff_side side_of(const struct trace *trace, const struct subject *subject,
                                const int64_t *step)
{
    return (struct diff_side){trace, trace->processes.items[subject->process].rank, step,
                              subject->steps ? 1 : 0};
}

struct error *explain_growth(const struct trace *trace, struct finding *finding,
                             struct diff_cause *cause)
{
    *cause = (struct diff_cause){0};
    struct diff_side baseline = side_of(trace, finding->baseline, &finding->baseline_step);
    struct diff_side comparison = side_of(trace, finding->subject, &finding->step);
    if (finding->baseline != finding->subject && baseline.rank == comparison.rank)
        return NULL; // processes without ranks cannot be told apart
    struct error *error = diff_root_cause(baseline, comparison, cause);
    if (error || !cause->found)
        return error;
    const struct symbol *symbols = trace->symbols.items;
    SAY(finding, " The cause: %.100s",
        cause->kind == EVENT_KERNEL ? KERNEL(trace, cause->symbol) : symbols[cause->symbol].name);
    if (cause->builtin)
        SAY(finding, ", in %.100s,", symbols[cause->builtin].name);
    SAY(finding, " takes %s more", TIME(cause->growth));
    if (!cause->baseline_count)
        SAY(finding, ", and does not run otherwise");
    SAY(finding, "%s.",
        cause->waits ? "; it waits for something that the trace does not show" : "");
    finding->line = cause->place;
    return NULL;
}
