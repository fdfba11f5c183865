#include "analysis/rules/cohorts.h"

#define CLOCK_SLACK 1000000000 // ns by which hosts' clocks may differ

struct window {
    const struct subject *subject;
    int64_t rank; // a process without one has a negative number to itself
    bool is_taken;
};

/** The windows of one rank. */
struct run {
    struct window *first, *end;
};

static int by_rank_and_start(const void *left, const void *right)
{
    const struct window *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(a->rank, b->rank)
                              : COMPARE(a->subject->extent.start, b->subject->extent.start);
}

/** How long both were recorded; negative for the time between them. */
static int64_t overlap(const struct window *a, const struct window *b)
{
    return MIN(a->subject->extent.end, b->subject->extent.end) -
           MAX(a->subject->extent.start, b->subject->extent.start);
}

/** Step numbers decide first, since windows may be closer together than clocks are. */
static struct window *best_match(struct run run, const struct window *wanted)
{
    struct window *best = NULL;
    bool best_agrees = false;
    for (struct window *window = run.first; window < run.end; window++) {
        bool agrees = window->subject->first_step == wanted->subject->first_step;
        if (overlap(window, wanted) <= -CLOCK_SLACK || agrees < best_agrees)
            continue;
        if (!best || agrees > best_agrees || overlap(window, wanted) > overlap(best, wanted)) {
            best = window;
            best_agrees = agrees;
        }
    }
    return best;
}

const char *cohorts_visit(struct inquiry *inquiry,
                          void (*visit)(struct inquiry *inquiry, struct cohort *cohort))
{
    SCOPED(vector) VECTOR(struct window) windows = {0};
    for (uint32_t process = 0; process < inquiry->trace->processes.count; process++) {
        int32_t rank = inquiry->trace->processes.items[process].rank;
        struct window window = {&inquiry->subjects[process],
                                rank == UNKNOWN ? -1 - (int64_t)process : rank, false};
        inquiry->failed |= window.subject->communicates && !vector_push(&windows, window);
    }
    vector_sort(&windows, by_rank_and_start);

    SCOPED(vector) VECTOR(struct run) runs = {0};
    bool is_ambiguous = false;
    VECTOR_EACH (window, &windows) {
        if (runs.count && vector_last(&runs)->first->rank == window->rank) {
            is_ambiguous |= overlap(window - 1, window) > span_length(window->subject->extent) / 2;
            vector_last(&runs)->end = window + 1;
        } else {
            inquiry->failed |= !vector_push(&runs, (struct run){window, window + 1});
        }
    }
    if (runs.count < 2)
        return NULL;
    if (is_ambiguous)
        return "A rank was recorded twice at one time, so these may be the ranks of two jobs.";

    const char *obstacle = "No two ranks were recorded within a second of each other.";
    VECTOR_EACH (own, &runs) {
        for (struct window *anchor = own->first; anchor < own->end; anchor++) {
            if (anchor->is_taken)
                continue;
            SCOPED(vector) struct cohort cohort = {0};
            VECTOR_EACH (run, &runs) {
                struct window *match = run == own ? anchor : best_match(*run, anchor);
                if (!match || match->is_taken || (run != own && best_match(*own, match) != anchor))
                    continue;
                match->is_taken = true;
                inquiry->failed |= !vector_push(&cohort.list, match->subject);
            }
            if (cohort.list.count > 1) {
                visit(inquiry, &cohort);
                obstacle = NULL;
            }
        }
    }
    return obstacle;
}
