// The distribution of a job's step times, and what its slow steps do differently.
#include <inttypes.h>

#include "analysis/median.h"
#include "analysis/steps/figures.h"
#include "base/clock.h"
#include "base/compare.h"
#include "diagnose/slow/difference.h"

#define BUCKETS 10
#define FEWEST_STEPS 6
#define SLOW_RATIO 2 // to the median
#define LEAST_EXCESS (5 * MILLISECOND)
#define LARGER_BATCH 1.5
// For an alarm.
#define FEWEST_SLOW_STEPS 2
#define LEAST_TAIL_SHARE 0.1 // of all steps' time
#define CLEAR_RATIO 4        // by which the same work must take longer

static const struct column columns[] = {
    {"job", NULL},      {"rank", "Rank"},  {"pid", "PID"},      {"host", "Host"},
    {"count", "Steps"}, {"min_us", "Min"}, {"p50_us", "p50"},   {"p90_us", "p90"},
    {"p99_us", "p99"},  {"max_us", "Max"}, {"histogram", NULL},
};

static const struct column bucket_columns[] = {
    {"from_us", "From"}, {"to_us", "To"}, {"count", "Steps"}};

typedef VECTOR(int64_t) time_list;

/** Some of a process's steps. */
struct step_set {
    bool *has; // by period
    size_t count;
    double time, tokens;
};

struct tail {
    struct step_set usual, slow, large;
};

struct table *steps_table_new(void)
{
    return table_new(columns, COUNT_OF(columns));
}

static int64_t percentile(const time_list *sorted, size_t percent)
{
    return sorted->items[(sorted->count * percent + 99) / 100 - 1];
}

/** Each bucket is wider than the one before by the same factor. */
static struct table *histogram_of(const time_list *sorted)
{
    struct table *table = table_new(bucket_columns, COUNT_OF(bucket_columns));
    int64_t least = sorted->items[0], most = *vector_last(sorted), from = least;
    for (size_t bucket = 1, at = 0; at < sorted->count; bucket++) {
        double edge = (double)least * pow((double)most / (double)least, (double)bucket / BUCKETS);
        int64_t to = bucket >= BUCKETS ? most : MAX(from, MIN(counter_round(edge), most));
        size_t first = at;
        while (at < sorted->count && sorted->items[at] <= to)
            at++;
        TABLE_ADD(table, cell_time(from), cell_time(to), cell_count(at - first));
        from = to;
    }
    return table;
}

static void add_step(struct step_set *set, size_t period, const struct step_figures *row)
{
    set->has[period] = true;
    set->count++;
    set->time += (double)row->step->duration;
    set->tokens += (double)row->tokens;
}

static int64_t mean_time(const struct step_set *set)
{
    return counter_round(set->time / (double)set->count);
}

static struct error *sort_steps(const struct trace *trace, const struct runner *runner,
                                int64_t median, struct tail *tail)
{
    SCOPED(step_figures_list) struct step_figures_list list = {0};
    struct error *error = step_figures_read(trace, runner->process, &list);
    for (int wants_long = 0; !error && wants_long <= 1; wants_long++) {
        VECTOR_EACH (row, &list.rows) {
            size_t period = vector_count_up_to(&runner->periods, span.start, row->step->start);
            int64_t time = row->step->duration;
            if (!period-- || runner->periods.items[period].span.end != event_end(row->step))
                continue;
            if (!wants_long && time <= median)
                add_step(&tail->usual, period, row);
            if (!wants_long || time / SLOW_RATIO < median || time - median < LEAST_EXCESS)
                continue;
            bool is_large =
                !row->is_outlier && row->tokens > 0 &&
                (double)row->tokens * (double)tail->usual.count > LARGER_BATCH * tail->usual.tokens;
            add_step(is_large ? &tail->large : &tail->slow, period, row);
        }
    }
    return error;
}

static void rule_on_batches(const struct race *race, const struct runner *runner,
                            const struct tail *tail)
{
    SCOPED(buffer) struct buffer evidence = {0};
    buffer_printf(&evidence,
                  "%zu of %zu steps take %s for %.0f tokens, against the usual %s for %.0f.",
                  tail->large.count, runner->periods.count, TIME(mean_time(&tail->large)),
                  tail->large.tokens / (double)tail->large.count, TIME(mean_time(&tail->usual)),
                  tail->usual.tokens / (double)tail->usual.count);
    diagnosis_rule(race->diagnosis,
                   (struct ruling){
                       .rule = "large_batches",
                       .title = "The long steps have larger batches",
                       .process = runner->process,
                       .rank = UNKNOWN,
                       .lost = UNKNOWN,
                       .evidence = buffer_string(&evidence),
                       .advice =
                           "To shorten them, lower the tokens of a batch: --max-num-batched-tokens "
                           "in vLLM, --chunked-prefill-size in SGLang."});
}

/** A busy host stretches any call now and then. */
static bool is_definite(const struct difference *difference, const struct cpu_use *cpu,
                        double lost_per_step)
{
    bool is_calm = cpu->is_known && (double)cpu->runnable < lost_per_step / 2;
    return difference->is_new_work || (is_calm && difference->ratio >= CLEAR_RATIO);
}

/** Training stops now and then to save or to evaluate. */
static bool is_intended(const struct runner *runner, const struct difference *difference)
{
    return difference->role ? difference->role == ROLE_CHECKPOINT
                            : runner->trains && difference->is_computation;
}

static struct error *rule_on_slow(const struct race *race, const struct runner *runner,
                                  const struct tail *tail)
{
    int64_t excess = mean_time(&tail->slow) - mean_time(&tail->usual);
    double lost = (double)excess * (double)tail->slow.count / (double)runner->periods.count;
    struct cpu_use cpu;
    SCOPED(difference) struct difference difference = {0};
    struct error *error =
        difference_find(race->trace, (struct side_of_difference){runner, tail->usual.has},
                        (struct side_of_difference){runner, tail->slow.has}, excess, &difference);
    if (error || (error = runner_cpu_use(race, runner, &cpu)))
        return error;
    bool has_cause = is_definite(&difference, &cpu, lost);
    bool is_fault = has_cause && !is_intended(runner, &difference) &&
                    tail->slow.count >= FEWEST_SLOW_STEPS &&
                    !difference_may_be_probe(&difference, excess) &&
                    lost >= LEAST_TAIL_SHARE * (double)runner_period(runner);
    SCOPED(buffer) struct buffer title = {0};
    SCOPED(buffer) struct buffer evidence = {0};
    buffer_printf(&title, "%s takes %s for %zu of %zu steps, against the usual %s",
                  runner_name(race, runner).text, TIME(mean_time(&tail->slow)), tail->slow.count,
                  runner->periods.count, TIME(mean_time(&tail->usual)));
    if (*difference.summary.text && (has_cause || difference.role))
        buffer_printf(&title, ": %s", difference.summary.text);
    else
        difference.advice =
            "If it recurs, save evidence with -o and compare steps with 'gputap diff'.";
    buffer_printf(&evidence, "The slow steps were compared with the faster half.%s",
                  buffer_string(&difference.evidence));
    if (!has_cause && !difference.role)
        buffer_text(&evidence, " They run the same code, only slower, as on a busy host.");
    difference_rule(race,
                    (struct ruling){.rule = "slow_steps",
                                    .outcome = is_fault ? OUTCOME_SLOW : OUTCOME_HEALTHY,
                                    .title = buffer_string(&title),
                                    .process = runner->process,
                                    .rank = UNKNOWN,
                                    .lost = counter_round(lost),
                                    .evidence = buffer_string(&evidence)},
                    &difference);
    return is_fault ? difference_blame(race, runner->process, counter_round(lost), &difference)
                    : NULL;
}

static struct error *judge_tail(const struct race *race, const struct runner *runner,
                                int64_t median)
{
    size_t count = runner->periods.count;
    SCOPED(memory) bool *marks = calloc(count, 3 * sizeof(*marks));
    if (!marks)
        return error_no_memory();
    struct tail tail = {
        .usual.has = marks, .slow.has = marks + count, .large.has = marks + 2 * count};
    struct error *error = sort_steps(race->trace, runner, median, &tail);
    if (error || !tail.usual.count)
        return error;
    if (tail.large.count)
        rule_on_batches(race, runner, &tail);
    return tail.slow.count ? rule_on_slow(race, runner, &tail) : NULL;
}

static struct error *judge_steps(const struct race *race, const struct runner *runner,
                                 bool may_rule)
{
    SCOPED(vector) time_list times = {0};
    VECTOR_EACH (period, &runner->periods)
        if (!vector_push(&times, span_length(period->span)))
            return error_no_memory();
    if (!times.count)
        return NULL;
    vector_sort(&times, compare_int64);
    int64_t median = percentile(&times, 50), most = *vector_last(&times);
    TABLE_ADD(race->diagnosis->steps, cell_text(race->job), cell_id(runner->rank),
              cell_id(race->trace->processes.items[runner->process].pid),
              cell_text(diagnosis_host_of(race->diagnosis, runner->process)),
              cell_count(times.count), cell_time(times.items[0]), cell_time(median),
              cell_time(percentile(&times, 90)), cell_time(percentile(&times, 99)), cell_time(most),
              cell_table(histogram_of(&times)));
    if (!may_rule || times.count < FEWEST_STEPS || most / SLOW_RATIO < median ||
        most - median < LEAST_EXCESS)
        return NULL;
    if (race->surroundings->explained++ < MOST_EXPLAINED)
        return judge_tail(race, runner, median);
    diagnosis_gap(
        race->diagnosis, runner->process, GAP_MATTERS, "speed",
        "it has slow steps, but so have too many others to explain; judge fewer hosts at once");
    return NULL;
}

static int64_t longest_own_time(const struct runner *runner)
{
    int64_t longest = 0;
    VECTOR_EACH (period, &runner->periods)
        longest = MAX(longest, span_length(period->span) - period->wait);
    return longest;
}

/** Ranks share their steps, so the one that held up the longest stands for all. */
struct error *slow_steps_judge(struct race *race, bool may_rule)
{
    const struct runner *chosen = NULL;
    int64_t longest = -1;
    struct error *error = NULL;
    VECTOR_EACH (runner, &race->runners) {
        int64_t own = longest_own_time(runner);
        if (runner->has_steps && !runner->calls.count) {
            error = error ?: judge_steps(race, runner, may_rule);
        } else if (runner->has_steps && own > longest) {
            chosen = runner;
            longest = own;
        }
    }
    return error || !chosen ? error : judge_steps(race, chosen, may_rule);
}
