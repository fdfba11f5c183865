#include "watch/burst_budget.h"

#include <math.h>

#include "base/clock.h"

#define SHORTEST_MARGIN (10 * MILLISECOND)
#define LONGEST_MARGIN (30 * SECOND)
#define TINIEST_WINDOW (20 * MILLISECOND)
#define SHORTEST_WINDOW (200 * MILLISECOND)
#define CHEAP_WINDOW SECOND
#define LONGEST_WINDOW (4 * SECOND)
#define LONGEST_REST (60 * SECOND)
#define LONGEST_PAUSE (86400 * SECOND)
#define STEPS_BETWEEN 4 // so that some steps stay undisturbed, for baselines
#define FADING 0.95
#define FEWEST_COMPARISONS 3
#define MOST_LOST_SHARE 0.75 // nearer to 1, noise would decide the estimate

static int64_t margin_over(const int64_t times[BUDGET_MEMORY])
{
    int64_t longest = 0;
    for (size_t i = 0; i < BUDGET_MEMORY; i++)
        longest = MAX(longest, times[i]);
    return MIN(longest + longest / 4 + SHORTEST_MARGIN, LONGEST_MARGIN);
}

struct burst_plan budget_plan(const struct burst_budget *budget)
{
    struct burst_plan plan = {.lead = margin_over(budget->latencies),
                              .tail = margin_over(budget->tails)};
    plan.window = MAX(MAX(budget->window, SHORTEST_WINDOW), 2 * (plan.lead + plan.tail));
    plan.window = MIN(plan.window, budget->longest_window ?: LONGEST_WINDOW);
    return plan;
}

static void compare_steps(struct burst_budget *budget)
{
    double usual = budget->before.time / budget->before.count;
    double excess = budget->within.time - usual * budget->within.count;
    double overlap = budget->within_overlap;
    __auto_type sums = &budget->compared;
    sums->count = sums->count * FADING + 1;
    sums->excess = sums->excess * FADING + excess;
    sums->overlap = sums->overlap * FADING + overlap;
    sums->excess_squared = sums->excess_squared * FADING + excess * excess;
    sums->product = sums->product * FADING + excess * overlap;
    sums->overlap_squared = sums->overlap_squared * FADING + overlap * overlap;
}

// Steps are told apart by when they began: long ones are likelier to be hit by a burst.
void budget_note_step(struct burst_budget *budget, int64_t duration, int64_t overlap)
{
    if (!overlap && budget->within.count) {
        if (budget->before.count)
            compare_steps(budget);
        budget->before = budget->within = (struct step_sum){0};
        budget->within_overlap = 0;
    }
    struct step_sum *sum = overlap ? &budget->within : &budget->before;
    sum->count++;
    sum->time += (double)duration;
    budget->within_overlap += (double)overlap;
}

/** The share of a burst that steps have lost, once that stands out from their noise; else 0. */
static double share_lost_by_steps(const struct burst_budget *budget)
{
    __auto_type sums = &budget->compared;
    if (sums->count < FEWEST_COMPARISONS)
        return 0;
    double share = sums->excess / sums->overlap;
    double residue =
        sums->excess_squared - 2 * share * sums->product + share * share * sums->overlap_squared;
    double error = sqrt(fmax(residue, 0) * sums->count / (sums->count - 1)) / sums->overlap;
    return share > 2 * error ? fmin(share, 1) : 0;
}

double budget_lost_share(const struct burst_budget *budget, const struct burst *burst)
{
    // Switching may have held the job up too, but outside the window.
    double switching = (double)burst->switching_cost / (double)(burst->off - burst->on);
    return fmax(0, fmin(share_lost_by_steps(budget) - switching, MOST_LOST_SHARE));
}

static void learn_margins(struct burst_budget *budget, const struct burst *burst,
                          const struct burst_measures *measures)
{
    size_t slot = budget->measured_count++ % BUDGET_MEMORY;
    budget->latencies[slot] =
        MIN(measures->latency, LONGEST_MARGIN) * (measures->is_settled ? 1 : 2);
    budget->tails[slot] = MIN(burst->off - measures->known_until, LONGEST_MARGIN);
}

static void learn_longest_window(struct burst_budget *budget, const struct burst *burst)
{
    size_t count = MAX(burst->kernels.count, burst->launches.count);
    double length = (double)(burst->off - burst->on);
    double fitting = burst->dropped ? length / 4 : length * BURST_MAX_RECORDS / 4 / (count + 1.0);
    budget->longest_window = (int64_t)fmax(fmin(fitting, LONGEST_WINDOW), TINIEST_WINDOW);
}

int64_t budget_settle(struct burst_budget *budget, const struct burst *burst,
                      const struct burst_measures *measures, int64_t step_time)
{
    int64_t window = budget_plan(budget).window;
    if (burst->kernels.count)
        learn_margins(budget, burst, measures);
    learn_longest_window(budget, burst);

    double length = (double)(burst->off - burst->on);
    double cost = fmax((double)measures->cost, share_lost_by_steps(budget) * length);
    // A cheap burst must not hasten the next one much, or idle times would be seen more than busy.
    budget->usual_cost += (cost - budget->usual_cost) / (budget->usual_cost ? 4 : 1);
    double pause = fmax(cost, budget->usual_cost) / budget->overhead - length;

    // At most half of the time is stored, which bounds the samples.
    double rest = fmax((double)window, fmin((double)step_time * STEPS_BETWEEN, LONGEST_REST));
    // A window is long enough once switching is the smaller part of its cost.
    double rate = fmax((cost - (double)burst->switching_cost) / length, budget->overhead);
    double wanted = fmax((double)burst->switching_cost / rate, pause < rest ? CHEAP_WINDOW : 0);
    budget->window = (int64_t)fmin(wanted, 2 * (double)window);
    return (int64_t)fmin(fmax(pause, rest), LONGEST_PAUSE);
}
