#include "analysis/rules/routine.h"

/** Moves *next past the suspects that begin before the step ends, and returns the first of them. */
static size_t take_step(const struct suspects *suspects, const struct event *step, size_t *next)
{
    size_t first = *next;
    while (*next < suspects->list.count && suspects->list.items[*next].span.start < event_end(step))
        ++*next;
    while (first < *next && suspects->list.items[first].span.start < step->start)
        first++;
    return first;
}

const char *keep_routine(const struct evidence *evidence, struct suspects *suspects)
{
    int64_t total = 0, usual_steps = 0;
    size_t next = 0;
    VECTOR_EACH (row, &evidence->steps.rows) {
        for (size_t i = take_step(suspects, row->step, &next); !row->is_outlier && i < next; i++)
            total = time_add(total, suspects->list.items[i].limit);
        usual_steps += !row->is_outlier;
    }
    bool has_excess = false;
    next = 0;
    VECTOR_EACH (row, &evidence->steps.rows) {
        int64_t left = total / MAX(usual_steps, 1);
        for (size_t i = take_step(suspects, row->step, &next); row->is_outlier && i < next; i++) {
            struct suspect *suspect = &suspects->list.items[i];
            has_excess |= suspect->limit > left;
            suspect->limit = MIN(suspect->limit, left);
            left -= suspect->limit;
        }
    }
    return has_excess ? ", not counting the excess in slow steps" : "";
}
