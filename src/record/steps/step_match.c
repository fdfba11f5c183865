#include "record/steps/step_match.h"

#include <math.h>

#define NEIGHBOURS 8 // compared on each side
#define REACH 2      // a rank is at most this many steps ahead of another
#define APART_PENALTY 1e15

static int64_t last_backward_start(const struct step_log *log, const struct step *step)
{
    size_t count = step->work.pass_count;
    return count ? log->passes.items[step->work.first_pass + count - 1].time : step->start;
}

// Gradients are exchanged between the last backward pass and the update, so those stretches of one
// iteration overlap, however late a rank is. Where GPUs let the hosts run ahead, nearness decides.
static double mismatch(const struct step_log *log, const struct step_log *other, size_t index,
                       ptrdiff_t shift)
{
    double sum = 0, pairs = 0;
    size_t end = MIN(index + NEIGHBOURS, step_log_count(other));
    for (size_t i = index - MIN(index, NEIGHBOURS); i < end; i++) {
        if (i + shift >= step_log_count(log)) // also if it is negative
            continue;
        struct step ours = step_log_get(log, i + shift), theirs = step_log_get(other, i);
        bool apart = last_backward_start(log, &ours) > theirs.end ||
                     last_backward_start(other, &theirs) > ours.end;
        sum += apart * APART_PENALTY + fabs((double)(ours.end - theirs.end));
        pairs++;
    }
    return pairs ? sum / pairs : INFINITY;
}

size_t step_match(const struct step_log *log, const struct step_log *other, size_t index)
{
    if (log == other)
        return index;
    int64_t start = index ? step_log_get(other, index - 1).end : step_log_get(other, 0).start;
    size_t near = step_log_first_from(log, start), best = near;
    double least = INFINITY;
    for (size_t candidate = near - MIN(near, REACH); candidate <= near + REACH; candidate++) {
        double cost = mismatch(log, other, index, (ptrdiff_t)(candidate - index));
        if (cost < least) {
            least = cost;
            best = candidate;
        }
    }
    return best;
}
