#include "analysis/samples/sums.h"

#include "base/keyed.h"
#include "base/words.h"
#include "trace/cursor.h"

bool sample_sums_count(struct sample_sums *sums, uint32_t stack, double time)
{
    struct stack_sum *sum =
        keyed_item(&sums->list, &sums->by_stack, stack, (struct stack_sum){.stack = stack});
    if (!sum)
        return false;
    sum->samples++;
    sum->time += time;
    sums->samples++;
    sums->time += time;
    return true;
}

static struct error *add_track(const struct trace *trace, uint32_t track,
                               const struct coverage *coverage, struct sample_sums *sums)
{
    SCOPED(cursor)
    struct cursor *samples = cursor_open(trace, select_tracks(&track, 1, KIND_BIT(EVENT_SAMPLE)));
    for (const struct event *sample; (sample = cursor_next(samples));) {
        double time = MAX(sample->value, 0) * coverage_gpu_scale(coverage, sample->start);
        if (!sample_sums_count(sums, sample->stack, time))
            return error_no_memory();
    }
    return cursor_failure(samples);
}

struct error *sample_sums_add(const struct trace *trace, uint32_t process, enum measure measure,
                              struct sample_sums *sums)
{
    SCOPED(coverage) struct coverage coverage = {0};
    struct error *error = measure == MEASURE_GPU ? coverage_read(trace, process, &coverage) : NULL;
    enum track_type type = measure == MEASURE_GPU ? TRACK_STREAM : TRACK_THREAD;
    VECTOR_EACH (track, &trace->parts.items[process].tracks)
        if (!error && trace->tracks.items[*track].type == type)
            error = add_track(trace, *track, &coverage, sums);
    return error;
}

struct error *sample_sums_add_rank(const struct trace *trace, int32_t rank, enum measure measure,
                                   struct sample_sums *sums)
{
    struct error *error = NULL;
    for (uint32_t id = 0; !error && id < trace->processes.count; id++)
        if (rank == UNKNOWN || trace->processes.items[id].rank == rank)
            error = sample_sums_add(trace, id, measure, sums);
    return error;
}

enum event_kind sampled_work_kind(const struct symbol *symbol)
{
    return starts_with(symbol->name, "Memcpy")   ? EVENT_COPY
           : starts_with(symbol->name, "Memset") ? EVENT_SET
                                                 : EVENT_KERNEL;
}
