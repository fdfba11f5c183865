#include "analysis/rules/series.h"

#include <inttypes.h>
#include <math.h>

#include "base/compare.h"

#define WINDOW 20 // steps before one that it is compared with
#define FEWEST_BEFORE 2
#define FEWEST_IN_WINDOW 6
#define LEAST_DEVIATIONS 15

struct reading {
    const struct event *step;
    double value;
};

struct readings {
    VECTOR(struct reading) list;
};

static double middle(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), compare_double);
    return values[count / 2];
}

/** Whether a finite reading stands far above those before it, whose median is put in *usual. */
static bool is_spike(const struct readings *readings, size_t index, double ratio, double *usual)
{
    const struct reading *items = readings->list.items;
    // Early on, the steps after it help to show what is usual.
    size_t end = MIN(readings->list.count, MAX(index, FEWEST_IN_WINDOW + 1)), count = 0;
    double window[WINDOW], value = items[index].value;
    for (size_t i = index - MIN(index, WINDOW); i < end; i++)
        if (i != index)
            window[count++] = items[i].value;
    if (count < FEWEST_IN_WINDOW || value <= 1.5 * items[index - 1].value)
        return false;
    *usual = middle(window, count);
    for (size_t i = 0; i < count; i++)
        window[i] = fabs(window[i] - *usual);
    middle(window, count);
    // Small batches have losses with a long tail, which the upper deviations show best.
    double spread = MAX(LEAST_DEVIATIONS * window[count / 2], 3 * window[count - 2]);
    return value - *usual > MAX(spread, (ratio - 1) * fabs(*usual));
}

static struct finding *add(struct inquiry *inquiry, const struct evidence *evidence,
                           const struct series *series, const struct reading *reading)
{
    struct finding *finding = finding_add(inquiry, series->rule, evidence->process, UNKNOWN);
    finding->line = line_calling(evidence, series->functions);
    finding->shown = span_of(reading->step);
    return finding;
}

static void report_spikes(struct inquiry *inquiry, const struct evidence *evidence,
                          const struct series *series, const struct readings *finite)
{
    const struct reading *worst = NULL;
    double usual, worst_usual = 0;
    size_t count = 0;
    for (size_t i = FEWEST_BEFORE; i < finite->list.count; i++) {
        const struct reading *reading = &finite->list.items[i];
        if (!is_spike(finite, i, series->spike_ratio, &usual))
            continue;
        if (!count++ || reading->value - usual > worst->value - worst_usual) {
            worst = reading;
            worst_usual = usual;
        }
    }
    if (!worst)
        return;
    struct finding *finding = add(inquiry, evidence, series, worst);
    finding->severity = SEVERITY_WARNING;
    finding->title = series->spike_title;
    finding->advice = series->spike_advice;
    SAY(finding,
        "The %s is %.4g in step %" PRId64
        ", against the usual %.4g; it spikes in %zu of %zu steps.",
        series->noun, worst->value, worst->step->value, worst_usual, count, finite->list.count);
}

void examine_series(struct inquiry *inquiry, struct evidence *evidence, const struct series *series)
{
    SCOPED(vector) struct readings finite = {0};
    struct reading first = {0};
    size_t broken = 0;
    VECTOR_EACH (step, &evidence->activity->steps.steps) {
        const struct arg *arg = trace_arg(evidence->trace, step->args, series->arg, ARG_REAL);
        if (arg && isfinite(arg->real))
            evidence->failed |= !vector_push(&finite.list, (struct reading){step, arg->real});
        else if (arg && !broken++)
            first = (struct reading){step, arg->real};
    }
    if (!broken || (series->may_overflow && broken <= finite.list.count)) {
        report_spikes(inquiry, evidence, series, &finite);
        return;
    }
    struct finding *finding = add(inquiry, evidence, series, &first);
    finding->severity = SEVERITY_CRITICAL;
    finding->title = series->broken_title;
    finding->advice = series->broken_advice;
    SAY(finding, "The %s is %s in step %" PRId64 ", and not finite in %zu of %zu steps.",
        series->noun, isnan(first.value) ? "NaN" : "infinite", first.step->value, broken,
        broken + finite.list.count);
}
