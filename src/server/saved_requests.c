#include "server/saved_requests.h"

#include <inttypes.h>
#include <stdarg.h>

#include "analysis/analysis.h"
#include "analysis/diff/choice.h"
#include "analysis/rules/findings.h"
#include "analysis/steps/list.h"
#include "base/compare.h"
#include "diagnose/diagnosis.h"

// Any answer may have to read the whole trace, so a larger trace gets fewer.
#define EVENTS_TO_READ 40000000
#define MOST_OTHERS 1200

/** Steps or ranks. The first two are those that the page compares unless told otherwise. */
struct dimension {
    const char *name;
    const char *suffix; // of diff's parameters
    VECTOR(int64_t) values;
};

static void scoped_dimension(struct dimension *dimension)
{
    vector_free(&dimension->values);
}

static void sort_distinct(struct dimension *dimension)
{
    vector_sort(&dimension->values, compare_int64);
    size_t count = 0;
    VECTOR_EACH (value, &dimension->values)
        if (!count || *value != dimension->values.items[count - 1])
            dimension->values.items[count++] = *value;
    dimension->values.count = count;
}

static void put_first(struct dimension *dimension, int64_t wanted)
{
    int64_t *values = dimension->values.items;
    for (size_t at = 0; at < dimension->values.count; at++) {
        if (values[at] == wanted) {
            memmove(values + 1, values, at * sizeof(*values));
            values[0] = wanted;
        }
    }
}

static struct error *list_steps(const struct trace *trace, struct dimension *steps)
{
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        SCOPED(step_list) struct step_list list = {0};
        struct error *error = step_list_read(trace, process, &list);
        if (error)
            return error;
        VECTOR_EACH (step, &list.steps)
            if (step_is_whole(step) && !vector_push(&steps->values, step->value))
                return error_no_memory();
    }
    sort_distinct(steps);
    struct diff_choice baseline = diff_choice_of(NULL), comparison = baseline;
    struct error *error =
        steps->values.count < 2 ? NULL : diff_choose_steps(trace, &baseline, &comparison);
    put_first(steps, comparison.step);
    put_first(steps, baseline.step);
    return error;
}

/** The rank in a column of a figure's row; UNKNOWN if there is none. */
static int64_t rank_in(const struct table *table, const char *figure, const char *column)
{
    for (size_t row = 0; row < table->rows.count; row++) {
        struct cell rank = table_cell(table, row, column);
        if (strcmp(table_cell(table, row, "figure").text, figure) == 0 && rank.type != CELL_NULL)
            return rank.integer;
    }
    return UNKNOWN;
}

/** In the order of usualRanks, in web/src/comparing.ts. */
static struct error *list_ranks(const struct trace *trace, struct dimension *ranks)
{
    VECTOR_EACH (process, &trace->processes)
        if (process->rank != UNKNOWN && !vector_push(&ranks->values, process->rank))
            return error_no_memory();
    sort_distinct(ranks);
    if (ranks->values.count < 2)
        return NULL;
    SCOPED(table) struct table *figures = NULL;
    SCOPED(table) struct table *findings = NULL;
    struct error *error = ranks_table(trace, &figures) ?: findings_table(trace, &findings);
    if (error)
        return error;
    int64_t late = UNKNOWN;
    for (size_t row = findings->rows.count; row-- > 0;)
        if (strcmp(table_cell(findings, row, "rule").text, "late_rank") == 0 &&
            table_cell(findings, row, "lost_us").type != CELL_NULL &&
            table_cell(findings, row, "rank").type != CELL_NULL)
            late = table_cell(findings, row, "rank").integer;
    int64_t comparison = late != UNKNOWN ? late : rank_in(figures, "step", "max_rank");
    int64_t baseline = late != UNKNOWN ? rank_in(figures, "communication", "max_rank")
                                       : rank_in(figures, "step", "min_rank");
    if (comparison == UNKNOWN || (late == UNKNOWN && baseline == comparison))
        return NULL;
    const int64_t *values = ranks->values.items;
    if (baseline == UNKNOWN || baseline == comparison)
        baseline = values[values[0] == comparison];
    put_first(ranks, comparison);
    put_first(ranks, baseline);
    return NULL;
}

/** Where requests go, and for which run. */
struct adder {
    target_texts *targets;
    char run[32]; // the parameter; empty if there is one run
    bool failed;
};

static void add(struct adder *adder, const char *target, const char *format)
{
    target_texts *targets = adder->targets;
    if (vector_reserve(targets, targets->count + 1) &&
        asprintf(&targets->items[targets->count], "%s%s%s", target, adder->run, format) >= 0)
        targets->count++;
    else
        adder->failed = true;
}

/** The CSV goes first, so that a page that is cut off never shows a table without its download. */
PRINTF_LIKE(2) static void add_with_csv(struct adder *adder, const char *format, ...)
{
    char target[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(target, sizeof(target), format, arguments);
    va_end(arguments);
    add(adder, target, "&format=csv");
    add(adder, target, "");
}

static void add_diff(struct adder *adder, const struct dimension *dimension, size_t baseline,
                     size_t comparison)
{
    const int64_t *values = dimension->values.items;
    add_with_csv(adder, "diff?baseline%s=%" PRId64 "&comparison%s=%" PRId64, dimension->suffix,
                 values[baseline], dimension->suffix, values[comparison]);
}

static const char *const measures[] = {"cpu", "gpu"};

static void add_usual(struct adder *adder, const struct dimension *steps,
                      const struct dimension *ranks)
{
    static const char *const tables[] = {"stats?report=kernels", "stats?report=ops",
                                         "stats?report=classes", "stats?report=steps",
                                         "stats?report=python",  "stats?report=flops",
                                         "stats?report=shapes",  "stats?report=ranges"};
    add(adder, "findings?", "");
    add(adder, "stats?report=counters", "");
    add(adder, "stats?report=fragmentation", "");
    add(adder, "stats?report=segments", "");
    add(adder, "stats?report=block_stacks", "");
    add_with_csv(adder, "stats?report=collectives");
    add(adder, "stats?report=collective_ranks", "");
    add(adder, "stats?report=dcgm", "");
    add(adder, "stats?report=rdma", "");
    add(adder, "stats?report=scheduling", "");
    add(adder, "stats?report=threads", "");
    add(adder, "stats?report=net", "");
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add(adder, tables[i], "");
    add_with_csv(adder, "stats?report=memory");
    add_with_csv(adder, "stats?report=memory_holders");
    add(adder, "stats?report=memory_series", "");
    add(adder, "stats?report=memory_steps", "");
    add(adder, "stats?report=host_memory", "");
    add(adder, "stats?report=host_memory_series", "");
    add_with_csv(adder, "stats?report=heap");
    if (steps->values.count > 1)
        add_with_csv(adder, "diff?");
    if (ranks->values.count > 1)
        add_diff(adder, ranks, 0, 1);
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        add_with_csv(adder, "flame?measure=%s", measures[i]);
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add(adder, tables[i], "&format=csv");
}

static void add_against_run(struct adder *adder, size_t baseline)
{
    add_with_csv(adder, "diff?baseline_run=%zu", baseline);
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        add_with_csv(adder, "flame?measure=%s&baseline_run=%zu", measures[i], baseline);
}

/** The flame graphs of one value, and the comparisons of one pair: with the first value, first. */
static void add_turn(struct adder *adder, const struct dimension *dimension, size_t turn)
{
    const int64_t *values = dimension->values.items;
    size_t count = dimension->values.count;
    for (size_t i = 0; turn < count && i < COUNT_OF(measures); i++)
        add_with_csv(adder, "flame?measure=%s&%s=%" PRId64, measures[i], dimension->name,
                     values[turn]);
    if (count < 2 || turn / (count - 1) >= count)
        return;
    size_t baseline = turn / (count - 1), other = turn % (count - 1);
    size_t comparison = other + (other >= baseline);
    if (turn || !*dimension->suffix) // else it is among the usual
        add_diff(adder, dimension, baseline, comparison);
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        add_with_csv(adder, "flame?measure=%s&baseline_%s=%" PRId64 "&%s=%" PRId64, measures[i],
                     dimension->name, values[baseline], dimension->name, values[comparison]);
}

static struct error *list_run(const struct viewing *viewing, size_t run,
                              struct saved_requests *list)
{
    const struct trace *trace = viewing->runs[run].trace;
    SCOPED(dimension) struct dimension steps = {.name = "step", .suffix = ""};
    SCOPED(dimension) struct dimension ranks = {.name = "rank", .suffix = "_rank"};
    struct error *error = list_steps(trace, &steps) ?: list_ranks(trace, &ranks);
    if (error)
        return error;
    size_t count = viewing->run_count, usual_baseline = run ? run - 1 : 1;
    struct adder adder = {.targets = &list->summaries};
    if (count > 1)
        snprintf(adder.run, sizeof(adder.run), "&run=%zu", run);
    add(&adder, "summary?", "");
    if (diagnosis_has_evidence(trace))
        add(&adder, "diagnosis?", "");

    adder.targets = &list->usual;
    add_usual(&adder, &steps, &ranks);
    if (count > 1)
        add_against_run(&adder, usual_baseline);

    adder.targets = &list->others;
    size_t most = MIN(MOST_OTHERS, EVENTS_TO_READ / MAX(trace->events, 1)) / count;
    size_t end = list->others.count + most;
    for (size_t turn = 0; turn < most && list->others.count < end; turn++) {
        if (turn < count && turn != run && turn != usual_baseline)
            add_against_run(&adder, turn);
        add_turn(&adder, &steps, turn);
        add_turn(&adder, &ranks, turn);
    }
    return adder.failed ? error_no_memory() : NULL;
}

struct error *saved_requests_list(const struct viewing *viewing, struct saved_requests *list)
{
    struct error *error = NULL;
    for (size_t run = viewing->run_count; run-- > 0 && !error;)
        error = list_run(viewing, run, list);
    return error;
}

static void free_targets(target_texts *targets)
{
    VECTOR_EACH (target, targets)
        free(*target);
    vector_free(targets);
}

void scoped_saved_requests(struct saved_requests *list)
{
    free_targets(&list->summaries);
    free_targets(&list->usual);
    free_targets(&list->others);
}
