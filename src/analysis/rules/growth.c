#include "analysis/rules/growth.h"

#define LEAST_FURTHER_CALLS 0.1 // of the usual number

static struct diff_side side_of(const struct trace *trace, const struct subject *subject,
                                const int64_t *step)
{
    return (struct diff_side){trace, trace->processes.items[subject->process].rank, step,
                              subject->steps ? 1 : 0};
}

bool is_added_work(const struct diff_cause *cause)
{
    if (!cause->found || cause->kind == EVENT_GC)
        return false;
    if (!cause->baseline_count || cause->added.symbol)
        return true;
    // At their usual length, the further calls would make a good part of the growth.
    double further = cause->comparison_count / cause->baseline_count - 1;
    return !cause->waits && further >= LEAST_FURTHER_CALLS &&
           further * cause->baseline >= cause->growth / 4.0;
}

static void say_growth(struct finding *finding, int64_t growth, double before, double after)
{
    SAY(finding, " takes %s more", TIME(growth));
    if (!before)
        SAY(finding, ", and does not run otherwise");
    else if (after >= before * (1 + LEAST_FURTHER_CALLS))
        SAY(finding, ", in %.0f calls against %.0f", after, before);
}

struct error *explain_growth(const struct trace *trace, struct finding *finding,
                             struct diff_cause *cause)
{
    *cause = (struct diff_cause){0};
    if (!finding->baseline)
        return NULL;
    struct diff_side baseline = side_of(trace, finding->baseline, &finding->baseline_step);
    struct diff_side comparison = side_of(trace, finding->subject, &finding->step);
    if (finding->baseline != finding->subject && baseline.rank == comparison.rank)
        return NULL; // processes without ranks cannot be told apart
    struct error *error = diff_root_cause(baseline, comparison, cause);
    // A loader's workers deliver in bursts, so a rank's typical step may not show its cause.
    if (!error && !cause->found && finding->baseline != finding->subject && comparison.step_count) {
        baseline.step_count = comparison.step_count = 0;
        error = diff_root_cause(baseline, comparison, cause);
    }
    if (error || !cause->found)
        return error;
    const struct symbol *symbols = trace->symbols.items;
    SAY(finding, " The cause:");
    if (cause->added.symbol && cause->added.symbol != cause->symbol) {
        SAY(finding, " %.100s", symbols[cause->added.symbol].name);
        say_growth(finding, cause->added.growth, cause->added.baseline_count,
                   cause->added.comparison_count);
        SAY(finding, ". Above all,");
    }
    SAY(finding, " %.100s",
        cause->kind == EVENT_KERNEL ? KERNEL(trace, cause->symbol) : symbols[cause->symbol].name);
    if (cause->builtin)
        SAY(finding, ", in %.100s,", symbols[cause->builtin].name);
    say_growth(finding, cause->growth, cause->baseline_count, cause->comparison_count);
    SAY(finding, "%s.",
        cause->waits ? "; it waits for something that the trace does not show" : "");
    finding->line = cause->place;
    return NULL;
}
