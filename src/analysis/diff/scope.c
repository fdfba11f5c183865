#include "analysis/diff/scope.h"

#include <inttypes.h>

#include "analysis/steps/list.h"
#include "base/map.h"

static bool add_stretch(struct lane *lane, int64_t start, int64_t end)
{
    struct stretch stretch = {start, end, 0};
    if (lane->stretches.count) {
        const struct stretch *last = vector_last(&lane->stretches);
        stretch.start = MAX(start, last->end);
        stretch.end = MAX(end, last->end);
        stretch.before = last->before + (last->end - last->start);
    }
    return vector_push(&lane->stretches, stretch);
}

static int by_rank(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(a->leader, b->leader);
}

static bool has_process(struct diff_side side, uint32_t process)
{
    return side.rank == UNKNOWN || side.trace->processes.items[process].rank == side.rank;
}

static struct error *check_rank(struct diff_side side)
{
    for (uint32_t process = 0; process < side.trace->processes.count; process++)
        if (has_process(side, process))
            return NULL;
    if (side.rank == UNKNOWN)
        return error_new(ERROR_NOT_FOUND, "the trace is empty, so there is nothing to compare");
    return error_new(ERROR_NOT_FOUND, "the trace has no rank %d; 'gputap report' lists them",
                     side.rank);
}

/** `wanted` has the numbers asked for, and gets a 1 for those that are found. */
static struct error *add_steps(struct scope *scope, uint32_t process, struct map *wanted)
{
    SCOPED(step_list) struct step_list list = {0};
    struct error *error = step_list_read(scope->trace, process, &list);
    if (error)
        return error;
    struct lane lane = {.rank = scope->trace->processes.items[process].rank, .leader = process};
    bool fits = true;
    VECTOR_EACH (step, &list.steps) {
        uint64_t *found = map_find(wanted, step->value);
        if (found)
            *found = 1;
        if (found || (!wanted->count && step_is_whole(step)))
            fits &= add_stretch(&lane, step->start, event_end(step));
    }
    if (fits && (!lane.stretches.count || vector_push(&scope->lanes, lane)))
        return NULL;
    vector_free(&lane.stretches);
    return error_no_memory();
}

struct error *scope_of_steps(struct diff_side side, struct scope *scope)
{
    *scope = (struct scope){.trace = side.trace, .by_steps = true};
    SCOPED(map) struct map wanted = {0};
    for (size_t i = 0; i < side.step_count; i++)
        if (!map_put(&wanted, side.steps[i], 0))
            return error_no_memory();
    struct error *error = check_rank(side);
    for (uint32_t process = 0; !error && process < side.trace->processes.count; process++)
        if (has_process(side, process))
            error = add_steps(scope, process, &wanted);
    for (size_t i = 0; !error && i < side.step_count; i++)
        if (!*map_find(&wanted, side.steps[i]))
            error =
                error_new(ERROR_NOT_FOUND,
                          "the trace has no step %" PRId64 "%s; 'gputap stats -r steps' lists them",
                          side.steps[i], side.rank == UNKNOWN ? "" : " on that rank");
    vector_sort(&scope->lanes, by_rank);
    return error;
}

struct error *scope_of_window(struct diff_side side, struct scope *scope)
{
    const struct trace *trace = side.trace;
    *scope = (struct scope){.trace = trace};
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        if (!has_process(side, process) || scope_lane_of(scope, process))
            continue;
        struct lane lane = {.rank = trace->processes.items[process].rank, .leader = process};
        if (!vector_push(&scope->lanes, lane) ||
            !add_stretch(vector_last(&scope->lanes), -TIME_LIMIT, TIME_LIMIT))
            return error_no_memory();
    }
    vector_sort(&scope->lanes, by_rank);
    return side.rank == UNKNOWN ? NULL : check_rank(side);
}

struct error *scopes_to_compare(struct diff_side baseline, struct diff_side comparison,
                                struct scope *before, struct scope *after)
{
    struct error *error = scope_of_steps(baseline, before);
    if (error || (error = scope_of_steps(comparison, after)) ||
        (before->lanes.count && after->lanes.count))
        return error;
    if (baseline.step_count || comparison.step_count)
        return error_new(
            ERROR_NOT_FOUND,
            "the %s has no whole step; name no steps, to compare all that was recorded",
            before->lanes.count ? "comparison" : "baseline");
    scoped_scope(before);
    scoped_scope(after);
    return (error = scope_of_window(baseline, before)) ? error : scope_of_window(comparison, after);
}

const struct lane *scope_lane_of(const struct scope *scope, uint32_t process)
{
    const struct lane *same_rank = NULL;
    VECTOR_EACH (lane, &scope->lanes) {
        if (lane->leader == process)
            return lane;
        if (!same_rank && lane->rank == scope->trace->processes.items[process].rank)
            same_rank = lane;
    }
    bool has_other_steps = scope->trace->parts.items[process].kinds & KIND_BIT(EVENT_STEP);
    return scope->by_steps && has_other_steps ? NULL : same_rank;
}

struct diff_totals scope_totals(const struct scope *scope)
{
    struct diff_totals totals = {.ranks = scope->lanes.count};
    if (!scope->by_steps) {
        totals.duration = scope->trace->window.end - scope->trace->window.start;
        return totals;
    }
    double duration = 0;
    VECTOR_EACH (lane, &scope->lanes) {
        duration += (double)lane_overlap(lane, -TIME_LIMIT, TIME_LIMIT) / lane->stretches.count;
        totals.steps = MAX(totals.steps, lane->stretches.count);
    }
    totals.duration = MIN(duration / totals.ranks + 0.5, (double)TIME_LIMIT);
    return totals;
}

static int64_t covered_until(const struct lane *lane, int64_t time)
{
    size_t begun = vector_count_up_to(&lane->stretches, start, time);
    if (!begun)
        return 0;
    const struct stretch *last = &lane->stretches.items[begun - 1];
    return last->before + (MIN(time, last->end) - last->start);
}

int64_t lane_overlap(const struct lane *lane, int64_t start, int64_t end)
{
    return end > start ? covered_until(lane, end) - covered_until(lane, start) : 0;
}

void scoped_scope(struct scope *scope)
{
    VECTOR_EACH (lane, &scope->lanes)
        vector_free(&lane->stretches);
    vector_free(&scope->lanes);
}
