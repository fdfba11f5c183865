#include "analysis/samples/period_diff.h"

#include <math.h>

#include "analysis/cells.h"
#include "analysis/diff/ledger.h"
#include "analysis/gpu/kernel_names.h"
#include "analysis/places.h"
#include "analysis/samples/functions.h"
#include "analysis/samples/step_times.h"
#include "base/clock.h"
#include "trace/kinds.h"

#define LEAST_SHARE 0.02    // of a step or second, by which a root cause has grown
#define LEAST_DEVIATIONS 4  // of the sampling's noise, likewise
#define STRAGGLER_RATIO 1.5 // of a function's growth on one rank, to its mean growth on all

static const struct column columns[] = {
    {"name", NULL},
    {"kind", NULL},
    {"baseline_us", NULL},
    {"comparison_us", NULL},
    {"delta_us", NULL},
    {"baseline_count", NULL},
    {"comparison_count", NULL},
    {"delta_count", NULL},
    {"baseline_share", NULL},
    {"comparison_share", NULL},
    {"delta_share", NULL},
    {"baseline_self_us", NULL},
    {"comparison_self_us", NULL},
    {"delta_self_us", NULL},
    {"blamed_us", NULL},
    {"root_cause", NULL},
    {"rank", NULL},
    {"location", NULL},
    {"short_name", NULL},
    {"per", NULL},
    {"is_estimate", NULL},
    {"baseline_samples", NULL},
    {"comparison_samples", NULL},
};

/** The CPU's samples or the GPU's, on both sides. */
struct compared {
    struct function_list functions;
    double scale[2]; // from a sum to the time in a step or a second; 0 if nothing was observed
    double whole[2]; // scaled
};

static void scoped_compared(struct compared *compared)
{
    scoped_function_list(&compared->functions);
}

static struct error *count_steps(struct diff_side side, struct period_totals *totals)
{
    double sum = 0;
    bool has_rank = false;
    for (uint32_t id = 0; id < side.trace->processes.count; id++) {
        if (side.rank != UNKNOWN && side.trace->processes.items[id].rank != side.rank)
            continue;
        struct step_times times;
        struct error *error = step_times_read(side.trace, id, &times);
        if (error)
            return error;
        has_rank = true;
        totals->steps += times.count;
        sum += times.sum;
    }
    totals->trace = side.trace;
    totals->step = totals->steps ? time_rounded(sum / totals->steps) : 0;
    return has_rank ? NULL
                    : error_new(ERROR_NOT_FOUND,
                                "the store has no rank %d at that time; 'gputap report' lists them",
                                side.rank);
}

static struct error *add_side(struct compared *compared, int which, struct diff_side side,
                              enum measure measure, const struct period_diff *diff)
{
    SCOPED(sample_sums) struct sample_sums sums = {0};
    struct covered_time sampled, stepped;
    struct error *error = sample_sums_add_rank(side.trace, side.rank, measure, &sums);
    if (error ||
        (error = coverage_of_trace(side.trace, side.rank, source_of_measure(measure), &sampled)) ||
        (error = coverage_of_trace(side.trace, side.rank, STORE_STEPS, &stepped)))
        return error;
    double period = diff->by_steps ? (double)(stepped.observed ?: sampled.represented) /
                                         diff->sides[which].steps
                                   : SECOND;
    compared->scale[which] = sampled.represented ? period / sampled.represented : 0;
    compared->whole[which] = sums.time * compared->scale[which];
    return functions_add(&compared->functions, which, side.trace, &sums, measure)
               ? NULL
               : error_no_memory();
}

/** What only one side observed has not changed, for all that is known. */
static bool is_comparable(const struct compared *compared)
{
    return compared->scale[BASELINE] && compared->scale[COMPARISON];
}

struct change {
    const struct compared *compared;
    const struct sampled_function *function;
    double blamed, total;
};

typedef VECTOR(struct change) change_list;

static bool list_changes(const struct compared *compared, enum measure measure,
                         change_list *changes)
{
    const double *scale = compared->scale;
    VECTOR_EACH (function, &compared->functions.list) {
        const struct function_time *sides = function->sides;
        struct change change = {compared, function,
                                sides[1].blamed * scale[1] - sides[0].blamed * scale[0],
                                sides[1].total * scale[1] - sides[0].total * scale[0]};
        if (is_comparable(compared) && (measure == MEASURE_CPU || function->kind != EVENT_FRAME) &&
            !vector_push(changes, change))
            return false;
    }
    return true;
}

static bool is_beyond_noise(const struct change *change)
{
    double variance = 0;
    for (int side = BASELINE; side <= COMPARISON; side++) {
        const struct function_time *time = &change->function->sides[side];
        variance +=
            pow(time->blamed * change->compared->scale[side], 2) / MAX(time->blamed_samples, 1);
    }
    return change->blamed > LEAST_DEVIATIONS * sqrt(variance);
}

/** A host that waits for its GPU may spin, so a kernel that grew half as much is preferred. */
static struct change *find_cause(const change_list *changes, const struct period_diff *diff)
{
    const struct period_totals *sides = diff->sides;
    double least = LEAST_SHARE * (diff->by_steps ? sides[BASELINE].step : SECOND), most = 0;
    if (diff->by_steps)
        least = MAX(least, (sides[COMPARISON].step - sides[BASELINE].step) / 10.0);
    struct change *cause = NULL;
    VECTOR_EACH (change, changes) {
        double weight = change->blamed * (change->function->kind == EVENT_FRAME ? 1 : 2);
        if (change->blamed >= least && weight > most && is_beyond_noise(change)) {
            cause = change;
            most = weight;
        }
    }
    return cause;
}

static int most_blamed_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(fabs(b->blamed), fabs(a->blamed)) ?: COMPARE(fabs(b->total), fabs(a->total))
                                                      ?: strcmp(a->function->symbol->name, b->function->symbol->name);
}

static void add_row(const struct change *change, bool is_cause, int32_t rank,
                    struct period_diff *diff)
{
    const struct sampled_function *function = change->function;
    const struct function_time *sides = function->sides;
    int64_t total[2], self[2];
    double shares[2];
    for (int side = BASELINE; side <= COMPARISON; side++) {
        total[side] = time_rounded(sides[side].total * change->compared->scale[side]);
        self[side] = time_rounded(sides[side].self * change->compared->scale[side]);
        shares[side] = total[side] / MAX(change->compared->whole[side], 1);
    }
    const struct symbol *line = sides[COMPARISON].line ?: sides[BASELINE].line;
    line = line ?: function_is_python(function) ? function->symbol : NULL;
    const char *name = stack_frame_name(function->symbol);
    SCOPED(buffer) struct buffer place = {0};
    SCOPED(buffer) struct buffer short_name = {0};
    TABLE_ADD(
        diff->rows, cell_text(name),
        cell_text(function_is_python(function) ? "function"
                                               : drawn_kind_name(function->kind, function->symbol)),
        cell_time(total[0]), cell_time(total[1]), cell_time(total[1] - total[0]), cell_null(),
        cell_null(), cell_null(), figure_share(shares[0]), figure_share(shares[1]),
        figure_share(shares[1] - shares[0]), cell_time(self[0]), cell_time(self[1]),
        cell_time(self[1] - self[0]), cell_time(time_rounded(change->blamed)), cell_bool(is_cause),
        cell_id(rank), cell_text(line ? place_in_full(line, &place) : NULL),
        cell_text(function->kind == EVENT_KERNEL ? kernel_short_name(name, &short_name) : NULL),
        cell_text(diff->by_steps ? "step" : "second"), cell_bool(function->kind != EVENT_FRAME),
        cell_count(sides[0].samples), cell_count(sides[1].samples));
}

static void add_step_row(int32_t rank, struct period_diff *diff)
{
    int64_t before = diff->sides[BASELINE].step, after = diff->sides[COMPARISON].step;
    struct cell none = cell_null();
    TABLE_ADD(diff->rows, cell_text("step"), cell_text("step"), cell_time(before), cell_time(after),
              cell_time(after - before), cell_count(1), cell_count(1), cell_count(0), none, none,
              none, none, none, none, cell_time(0), cell_bool(false), cell_id(rank), none, none,
              cell_text("step"), cell_bool(false), cell_count(diff->sides[BASELINE].steps),
              cell_count(diff->sides[COMPARISON].steps));
}

static int64_t whole_of(const struct compared *compared, int side)
{
    return is_comparable(compared) ? time_rounded(compared->whole[side]) : UNKNOWN;
}

static struct error *compare(struct diff_side baseline, struct diff_side comparison,
                             struct period_diff *diff)
{
    const struct diff_side sides[] = {baseline, comparison};
    struct error *error = count_steps(baseline, &diff->sides[BASELINE])
                              ?: count_steps(comparison, &diff->sides[COMPARISON]);
    diff->by_steps = diff->sides[BASELINE].steps && diff->sides[COMPARISON].steps;
    SCOPED(compared) struct compared cpu = {0};
    SCOPED(compared) struct compared gpu = {0};
    for (int side = BASELINE; !error && side <= COMPARISON; side++)
        error = add_side(&cpu, side, sides[side], MEASURE_CPU, diff)
                    ?: add_side(&gpu, side, sides[side], MEASURE_GPU, diff);
    if (error)
        return error;
    for (int side = BASELINE; side <= COMPARISON; side++) {
        diff->sides[side].cpu = whole_of(&cpu, side);
        diff->sides[side].gpu = whole_of(&gpu, side);
    }

    SCOPED(vector) change_list changes = {0};
    if (!list_changes(&cpu, MEASURE_CPU, &changes) || !list_changes(&gpu, MEASURE_GPU, &changes))
        return error_no_memory();
    vector_sort(&changes, most_blamed_first);
    const struct change *cause = find_cause(&changes, diff);
    diff->rows = table_new(columns, COUNT_OF(columns));
    if (cause)
        add_row(cause, true, comparison.rank, diff);
    if (diff->by_steps)
        add_step_row(comparison.rank, diff);
    VECTOR_EACH (change, &changes)
        if (change != cause)
            add_row(change, false, comparison.rank, diff);
    return diff->rows && !diff->rows->failed ? NULL : error_no_memory();
}

/** The time blamed on the diff's root cause, by the rows of `judge`; 0 if there is none. */
static int64_t blame_of_cause(const struct period_diff *diff, const struct period_diff *judge)
{
    if (!diff->rows || !diff->rows->rows.count || !table_cell(diff->rows, 0, "root_cause").integer)
        return 0;
    const char *name = table_cell(diff->rows, 0, "name").text ?: "";
    for (size_t row = 0; row < judge->rows->rows.count; row++)
        if (strcmp(table_cell(judge->rows, row, "name").text ?: "", name) == 0)
            return table_cell(judge->rows, row, "blamed_us").integer;
    return 0;
}

/** The number of the first process of that rank, or UNKNOWN. */
static int64_t first_of_rank(const struct trace *trace, int32_t rank)
{
    VECTOR_EACH (process, &trace->processes)
        if (process->rank == rank)
            return process - trace->processes.items;
    return UNKNOWN;
}

/** One late rank slows all, and a mean over ranks would hide what it does. */
static struct error *prefer_straggler(const struct trace *baseline, const struct trace *comparison,
                                      struct period_diff *all)
{
    SCOPED(period_diff) struct period_diff worst = {0};
    int64_t most = blame_of_cause(all, all);
    for (uint32_t id = 0; id < comparison->processes.count; id++) {
        int32_t rank = comparison->processes.items[id].rank;
        if (rank == UNKNOWN || first_of_rank(comparison, rank) != id ||
            first_of_rank(baseline, rank) == UNKNOWN)
            continue;
        SCOPED(period_diff) struct period_diff own = {0};
        struct error *error = compare((struct diff_side){.trace = baseline, .rank = rank},
                                      (struct diff_side){.trace = comparison, .rank = rank}, &own);
        if (error)
            return error;
        int64_t blamed = own.by_steps ? blame_of_cause(&own, &own) : 0;
        if (blamed <= most || blamed < STRAGGLER_RATIO * blame_of_cause(&own, all))
            continue;
        most = blamed;
        table_free(worst.rows);
        worst = own;
        own.rows = NULL;
    }
    if (worst.rows) {
        table_free(all->rows);
        *all = worst;
        all->is_of_straggler = true;
        worst.rows = NULL;
    }
    return NULL;
}

struct error *period_diff_compare(struct diff_side baseline, struct diff_side comparison,
                                  struct period_diff *diff)
{
    struct error *error = compare(baseline, comparison, diff);
    if (error || !diff->by_steps || baseline.rank != UNKNOWN || comparison.rank != UNKNOWN)
        return error;
    return prefer_straggler(baseline.trace, comparison.trace, diff);
}
