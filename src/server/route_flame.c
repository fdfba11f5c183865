#include "analysis/diff/choice.h"
#include "analysis/flame/flame.h"
#include "server/routes.h"

struct side_parameters {
    const char *step, *rank, *run;
};

static bool is_given(const struct request *request, struct side_parameters names)
{
    return request_text(request, names.step) || request_text(request, names.rank) ||
           request_text(request, names.run);
}

static struct error *read_side(struct viewing *viewing, const struct request *request,
                               struct side_parameters names, struct diff_choice *choice)
{
    *choice = diff_choice_of(NULL);
    const char *step = request_text(request, names.step);
    struct error *error = step ? diff_parse_step(names.step, step, choice) : NULL;
    if (error || (error = request_rank(request, names.rank, &choice->rank)))
        return error;
    const struct run *run = viewing_shown(viewing, request);
    error = viewing_run(viewing, request, names.run, &run);
    choice->trace = run->trace;
    return error;
}

struct error *read_measure(const struct request *request, enum measure *out)
{
    const char *measure = request_text(request, "measure") ?: "cpu";
    *out = strcmp(measure, "gpu") == 0 ? MEASURE_GPU : MEASURE_CPU;
    if (*out == MEASURE_CPU && strcmp(measure, "cpu") != 0)
        return error_new(ERROR_USAGE, "measure takes cpu or gpu, not '%s'", measure);
    return NULL;
}

struct error *answer_flame(struct viewing *viewing, const struct request *request,
                           struct buffer *out)
{
    enum measure measure;
    struct side_parameters of_shown = {"step", "rank", "run"};
    struct side_parameters of_baseline = {"baseline_step", "baseline_rank", "baseline_run"};
    struct diff_choice shown, before;
    struct error *error = read_measure(request, &measure);
    if (error || (error = read_side(viewing, request, of_shown, &shown)) ||
        (error = read_side(viewing, request, of_baseline, &before)))
        return error;

    struct diff_side baseline = diff_side_of(&before);
    SCOPED(table) struct table *rows = NULL;
    error = flame_table(measure, diff_side_of(&shown),
                        is_given(request, of_baseline) ? &baseline : NULL, &rows);
    if (!error)
        answer_with_table(request, rows, out);
    return error;
}
