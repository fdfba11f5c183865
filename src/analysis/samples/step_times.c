#include "analysis/samples/step_times.h"

#include "analysis/median.h"
#include "analysis/steps/list.h"
#include "base/compare.h"

// Percentiles are of at most so many steps, chosen evenly.
#define MOST_KEPT (1 << 18)

struct error *step_times_read(const struct trace *trace, uint32_t process, struct step_times *out)
{
    *out = (struct step_times){0};
    SCOPED(vector) VECTOR(int64_t) kept = {0};
    unsigned short seed[3] = {0};
    SCOPED(cursor)
    struct cursor *steps = cursor_open(trace, select_process(trace, process, KIND_BIT(EVENT_STEP)));
    for (const struct event *step; (step = cursor_next(steps));) {
        if (!step_is_whole(step))
            continue;
        out->sum = time_add(out->sum, step->duration);
        if (step->duration > out->slowest) {
            out->slowest = step->duration;
            out->slowest_start = step->start;
        }
        if (++out->count <= MOST_KEPT && !vector_push(&kept, step->duration))
            return error_no_memory();
        size_t place = erand48(seed) * out->count;
        if (out->count > MOST_KEPT && place < kept.count)
            kept.items[place] = step->duration;
    }
    if (kept.count) {
        vector_sort(&kept, compare_int64);
        out->slowest_hundredth = kept.items[kept.count - 1 - kept.count / 100];
        out->median = median_of(kept.items, kept.count);
    }
    return cursor_failure(steps);
}
