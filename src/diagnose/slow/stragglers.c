// Ranks that come late to collectives. One that is late only because it waited in another group has
// waited as long as the rest, so the rank at the start of such a chain is the one that waits least.
#include "analysis/median.h"
#include "base/compare.h"
#include "base/print.h"
#include "diagnose/slow/standing.h"

#define BLOCKS 8
#define FEWEST_FOR_OUTLIER 6 // blocks, from which one on each side is passed over
#define LEAST_STAGE_SHARE (1.0 / 3)

/** Recordings made at different times have different waits, and only the rest can be compared. */
static struct standing standing_of(const struct race *race, const struct runner *runner,
                                   int64_t period)
{
    int64_t spare[BLOCKS];
    size_t count = runner->periods.count, blocks = MIN(count, BLOCKS);
    for (size_t block = 0; block < blocks; block++) {
        size_t first = block * count / blocks, end = (block + 1) * count / blocks;
        double length = 0, wait = 0;
        for (size_t i = first; i < end; i++) {
            length += (double)span_length(runner->periods.items[i].span);
            wait += (double)runner->periods.items[i].wait;
        }
        spare[block] = race->is_together ? counter_round(wait / length * (double)period)
                                         : -counter_round((length - wait) / (double)(end - first));
    }
    qsort(spare, blocks, sizeof(*spare), compare_int64);
    size_t outliers = blocks >= FEWEST_FOR_OUTLIER;
    struct standing standing = {
        .runner = runner, .low = spare[outliers], .high = spare[blocks - 1 - outliers]};
    standing.median = median_of(spare, blocks);
    return standing;
}

static int by_spare_time(const void *left, const void *right)
{
    const struct standing *a = left, *b = right;
    return COMPARE(a->median, b->median) ?: COMPARE(a->runner, b->runner);
}

static void compare(struct standing *late, const struct standing *peer, double least_share)
{
    const struct runner *runner = late->runner;
    int64_t periods = runner->periods.count,
            lost = MIN(peer->median - late->median, runner_period(runner));
    if (periods < FEWEST_FOR_OUTLIER)
        least_share = fmax(least_share, LEAST_DOUBTFUL_SHARE);
    if (late->peer || lost <= 0 || (double)lost < least_share * (double)runner_period(runner) ||
        (!runner->has_gpu && lost < LEAST_WITHOUT_GPU) || peer->low - late->high < lost / 4)
        return;
    // It may also wait less because it leaves early, as the root of a broadcast does.
    if (time_add(runner->behind, peer->runner->unclear) / periods < lost / 4)
        return;
    late->peer = peer->runner;
    late->lost = lost;
}

/** Each is compared with the middle rank of its stage, and then with that of all. */
static void find_late(standing_list *standings)
{
    size_t counts[STAGE_COUNT] = {0}, seen[STAGE_COUNT] = {0};
    const struct standing *middles[STAGE_COUNT] = {0};
    vector_sort(standings, by_spare_time);
    VECTOR_EACH (standing, standings)
        counts[standing->runner->stage]++;
    VECTOR_EACH (standing, standings) {
        unsigned stage = standing->runner->stage;
        if (seen[stage]++ <= counts[stage] / 2)
            middles[stage] = standing;
    }
    VECTOR_EACH (standing, standings) {
        compare(standing, middles[standing->runner->stage], LEAST_SHARE);
        compare(standing, &standings->items[standings->count / 2], LEAST_STAGE_SHARE);
    }
}

static struct error *explain(const struct race *race, struct standing *late)
{
    struct side_of_difference usual = {late->peer, NULL}, slow = {late->runner, NULL};
    struct error *error = difference_find(race->trace, usual, slow, late->lost, &late->difference);
    if (!error)
        error = difference_consider_hardware(race, late->peer, late->runner, late->lost,
                                             &late->difference);
    return error ?: standing_weigh_doubts(race, late);
}

/** `ranks` are those of its host, if they are all late. */
static void rule_on(const struct race *race, struct standing *late, const char *ranks)
{
    const struct runner *runner = late->runner;
    const char *unit = runner->has_steps ? "step" : "collective",
               *summary = late->difference.summary.text;
    SCOPED(buffer) struct buffer title = {0};
    SCOPED(buffer) struct buffer evidence = {0};
    if (ranks)
        buffer_printf(&title, "Node %s (ranks %s)",
                      diagnosis_host_of(race->diagnosis, runner->process), ranks);
    else
        buffer_text(&title, runner_name(race, runner).text);
    buffer_printf(&title, " keeps the others waiting for %s a %s%s%s", TIME(late->lost), unit,
                  *summary ? ": " : "", summary);
    buffer_printf(
        &evidence,
        "%s waits in collectives for %.0f%% of the time, over %zu %ss of %s. %s waits for %.0f%%.",
        runner_name(race, runner).text, 100 * runner_wait_share(runner), runner->periods.count,
        unit, TIME(runner_period(runner)), runner_name(race, late->peer).text,
        100 * runner_wait_share(late->peer));
    if (!race->is_together)
        buffer_text(
            &evidence,
            " Their collectives could not be matched, so the time outside them was compared.");
    buffer_text(&evidence, buffer_string(&late->difference.evidence));
    difference_rule(race,
                    (struct ruling){.rule = ranks ? "slow_node" : "slow_rank",
                                    .outcome = OUTCOME_SLOW,
                                    .title = buffer_string(&title),
                                    .process = runner->process,
                                    .rank = UNKNOWN,
                                    .lost = late->lost,
                                    .evidence = buffer_string(&evidence)},
                    &late->difference);
}

/** Prints the ranks of its host if there are several, all of them late, and other hosts too. */
static bool print_slow_node(const struct race *race, const standing_list *standings,
                            const struct standing *late, struct buffer *out)
{
    SCOPED(vector) VECTOR(int32_t) ranks = {0};
    VECTOR_EACH (other, standings)
        if (comm_same_host(race->trace, other->runner->process, late->runner->process) &&
            (!other->peer || other->runner->rank < 0 || !vector_push(&ranks, other->runner->rank)))
            return false;
    if (ranks.count < 2 || !*diagnosis_host_of(race->diagnosis, late->runner->process))
        return false;
    print_ranges(out, ranks.items, ranks.count);
    return true;
}

static struct error *report(const struct race *race, const standing_list *standings,
                            struct standing *late)
{
    SCOPED(buffer) struct buffer ranks = {0};
    bool is_node = print_slow_node(race, standings, late, &ranks), is_told = false;
    for (const struct standing *other = standings->items; is_node && other < late; other++)
        is_told |= other->is_blamed &&
                   comm_same_host(race->trace, other->runner->process, late->runner->process);
    if (!is_told)
        rule_on(race, late, is_node ? buffer_string(&ranks) : NULL);
    return difference_blame(race, late->runner->process, late->lost, &late->difference);
}

static struct error *rank_runners(const struct race *race, standing_list *out)
{
    SCOPED(vector) VECTOR(int64_t) periods = {0};
    VECTOR_EACH (runner, &race->runners)
        if (runner_competes(runner) && !vector_push(&periods, runner_period(runner)))
            return error_no_memory();
    int64_t period = periods.count ? median_of(periods.items, periods.count) : 0;
    VECTOR_EACH (runner, &race->runners)
        if (runner_competes(runner) && !vector_push(out, standing_of(race, runner, period)))
            return error_no_memory();
    return NULL;
}

struct error *stragglers_judge(struct race *race, bool *found)
{
    SCOPED(vector) standing_list standings = {0};
    struct error *error = rank_runners(race, &standings);
    if (error)
        return error;
    find_late(&standings);
    error = standings_find_starved(race, &standings);
    size_t unexplained = 0;
    VECTOR_EACH (late, &standings) {
        if (!late->peer || error)
            continue;
        if (race->surroundings->explained++ >= MOST_EXPLAINED)
            unexplained++;
        else if (!(error = explain(race, late)) && late->is_blamed)
            error = report(race, &standings, late);
        *found |= late->is_blamed;
        scoped_difference(&late->difference);
    }
    if (unexplained) {
        SCOPED(buffer) struct buffer reason = {0};
        buffer_printf(
            &reason,
            "%zu more ranks are late, and only the %d latest were explained; see the arrivals",
            unexplained, MOST_EXPLAINED);
        diagnosis_gap(race->diagnosis, NO_PROCESS, GAP_MATTERS, "speed", buffer_string(&reason));
    }
    return error;
}
