// A step is slow only beside steps that did as much: a prefill is not measured against decodes.
#include <string.h>

#include "analysis/median.h"
#include "analysis/steps/figures.h"
#include "trace/kept.h"

#define FEWEST_ALIKE 3
#define LEAST_RATIO 1.5
#define LEAST_DEVIATIONS 5

/** Steps are alike if all of these are equal. */
struct workload {
    int64_t micro_batches, updates, token_bits, request_bits, has_prefill;
};

struct member {
    struct workload workload;
    struct step_figures *row;
};

static int64_t bits_of(int64_t count)
{
    return count > 0 ? 64 - __builtin_clzll(count) : count;
}

static struct workload workload_of(const struct trace *trace, const struct step_figures *row)
{
    return (struct workload){cell_of_arg(trace, row->step->args, "micro_batches").integer,
                             cell_of_arg(trace, row->step->args, "updates").integer,
                             bits_of(row->tokens), bits_of(row->requests),
                             row->tokens > row->requests};
}

static int compare_workloads(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct workload));
}

static void mark_group(const struct member *group, size_t count, int64_t *scratch)
{
    for (size_t i = 0; i < count; i++)
        scratch[i] = group[i].row->tokens;
    int64_t tokens = median_of(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = group[i].row->step->duration;
    int64_t median = median_of(scratch, count);
    for (size_t i = 0; i < count; i++)
        scratch[i] = llabs(scratch[i] - median);
    double deviation = median_of(scratch, count);

    for (size_t i = 0; i < count; i++) {
        struct step_figures *row = group[i].row;
        // Alike steps have up to twice each other's tokens, and may take as much longer.
        double scale = tokens > 0 ? MAX(1, (double)row->tokens / tokens) : 1;
        row->usual = MIN(median * scale, (double)TIME_LIMIT);
        row->is_outlier = row->step->duration > LEAST_RATIO * row->usual &&
                          row->step->duration - row->usual > LEAST_DEVIATIONS * deviation;
    }
}

/** Where only slow steps and a normal one were kept, the median is slow too. */
static bool mark_kept_steps(const struct trace *trace, struct step_figures_list *list)
{
    int64_t normal = UNKNOWN;
    VECTOR_EACH (row, &list->rows)
        if (step_is_kept_as(trace, row->step, KEPT_AS_NORMAL))
            normal = row->step->duration;
    VECTOR_EACH (row, &list->rows) {
        if (normal == UNKNOWN || !step_is_whole(row->step))
            continue;
        row->usual = normal;
        row->is_outlier = row->step->duration > normal;
    }
    return normal != UNKNOWN;
}

bool mark_outliers(const struct trace *trace, struct step_figures_list *list)
{
    if (mark_kept_steps(trace, list))
        return true;
    SCOPED(vector) VECTOR(struct member) members = {0};
    SCOPED(memory) int64_t *scratch = calloc(list->rows.count + 1, sizeof(*scratch));
    if (!scratch)
        return false;
    VECTOR_EACH (row, &list->rows)
        if (step_is_whole(row->step) &&
            !vector_push(&members, (struct member){workload_of(trace, row), row}))
            return false;
    vector_sort(&members, compare_workloads);
    for (size_t first = 0, end = 0; first < members.count; first = end) {
        while (end < members.count &&
               compare_workloads(&members.items[first], &members.items[end]) == 0)
            end++;
        if (end - first >= FEWEST_ALIKE)
            mark_group(&members.items[first], end - first, scratch);
    }
    return true;
}
