#include "analysis/flame/sampled_stacks.h"

#include <string.h>

#include "analysis/samples/captured.h"
#include "trace/cursor.h"
#include "trace/kinds.h"
#include "trace/times.h"

/** A sampler and the probe each have a track for the same thread. */
static uint64_t thread_key(const struct trace *trace, uint32_t track)
{
    const struct trace_track *thread = &trace->tracks.items[track];
    return map_pair(trace->processes.items[thread->process].host, thread->id);
}

struct error *sampled_find_recorded(const struct trace *trace, struct map *recorded)
{
    uint64_t kinds = 0;
    VECTOR_EACH (parts, &trace->parts)
        kinds |= parts->kinds;
    for (uint32_t track = 0; kinds & KIND_BIT(EVENT_SAMPLE) && track < trace->tracks.count;
         track++) {
        SCOPED(cursor)
        struct cursor *calls =
            cursor_open(trace, select_tracks(&track, 1, PYTHON_KINDS | OPERATOR_KINDS | API_KINDS));
        if (cursor_next(calls) && !map_put(recorded, thread_key(trace, track), true))
            return error_no_memory();
    }
    return NULL;
}

static bool shows_idle_helper(const struct trace *trace, const struct event *sample)
{
    size_t signs = 0;
    VECTOR_EACH (arg, &trace->args.items[sample->args])
        signs += arg->type == ARG_INTEGER && arg->integer == 0 &&
                 (strcmp(arg->key, "is_main") == 0 || strcmp(arg->key, "cpu_ns") == 0);
    return signs == 2;
}

/** The nodes that stacks have been given below one root. */
struct placing {
    const struct trace *trace;
    struct stacks *stacks;
    uint32_t root;
    struct map node_by_stack;
    VECTOR(uint32_t) unplaced;
};

static void scoped_placing(struct placing *placing)
{
    map_free(&placing->node_by_stack);
    vector_free(&placing->unplaced);
}

/** 0 when out of memory. */
static uint32_t place(struct placing *placing, uint32_t stack)
{
    const struct stack_frame *frames = placing->trace->frames.items;
    const uint64_t *known = NULL;
    for (; stack && !(known = map_find(&placing->node_by_stack, stack));
         stack = frames[stack].caller)
        if (!vector_push(&placing->unplaced, stack))
            return 0;
    uint32_t node = known ? *known : placing->root;
    while (node && placing->unplaced.count) {
        stack = placing->unplaced.items[--placing->unplaced.count];
        node = stacks_find_node(placing->stacks, node, frames[stack].symbol, EVENT_FRAME);
        if (!map_put(&placing->node_by_stack, stack, node))
            return 0;
    }
    return node;
}

static bool add_stack(struct placing *placing, uint32_t stack, enum measure measure, int64_t time)
{
    if (!stack)
        return true;
    struct stack_frame innermost = placing->trace->frames.items[stack];
    const struct symbol *symbol = &placing->trace->symbols.items[innermost.symbol];
    uint32_t node = place(placing, innermost.caller);
    if (node)
        node = stacks_find_node(placing->stacks, node, innermost.symbol,
                                measure == MEASURE_GPU ? sampled_work_kind(symbol) : EVENT_FRAME);
    if (node)
        stacks_add_time(placing->stacks, node, measure, time);
    return node;
}

static struct error *add_sums(const struct trace *trace, const struct sample_sums *sums,
                              enum measure measure, uint32_t root, struct stacks *stacks)
{
    SCOPED(placing) struct placing placing = {.trace = trace, .stacks = stacks, .root = root};
    stacks->samples += sums->samples;
    VECTOR_EACH (sum, &sums->list)
        if (!add_stack(&placing, sum->stack, measure, time_rounded(sum->time)))
            return error_no_memory();
    return NULL;
}

struct error *sampled_add_watched(const struct trace *trace, uint32_t process, enum measure measure,
                                  uint32_t root, struct stacks *stacks)
{
    SCOPED(sample_sums) struct sample_sums sums = {0};
    return sample_sums_add(trace, process, measure, &sums)
               ?: add_sums(trace, &sums, measure, root, stacks);
}

struct error *sampled_add_captured(const struct trace *trace, uint32_t process,
                                   const struct lane *steps, uint32_t root, struct stacks *stacks)
{
    SCOPED(sample_sums) struct sample_sums sums = {0};
    enum captured_samples which = captured_samples_of(trace, process, CAPTURED_CPU);
    return captured_sums_add(trace, process, which, steps, &sums)
               ?: add_sums(trace, &sums, MEASURE_CPU, root, stacks);
}

struct error *sampled_add_thread(const struct trace *trace, uint32_t track,
                                 const struct map *recorded, uint32_t root, struct stacks *stacks)
{
    if (trace->tracks.items[track].type != TRACK_THREAD ||
        map_find(recorded, thread_key(trace, track)))
        return NULL;
    SCOPED(map) struct map time_by_stack = {0};
    SCOPED(cursor)
    struct cursor *samples = cursor_open(trace, select_tracks(&track, 1, KIND_BIT(EVENT_SAMPLE)));
    for (const struct event *sample; (sample = cursor_next(samples));) {
        if (shows_idle_helper(trace, sample))
            return NULL;
        uint64_t *time = map_slot(&time_by_stack, sample->stack);
        if (!time)
            return error_no_memory();
        *time = time_add(*time, time_clamp(MAX(sample->value, 0)));
    }
    SCOPED(placing) struct placing placing = {.trace = trace, .stacks = stacks, .root = root};
    for (size_t i = 0; i < time_by_stack.capacity; i++) {
        const struct map_entry *entry = &time_by_stack.entries[i];
        if (entry->used && !add_stack(&placing, entry->key, MEASURE_CPU, entry->value))
            return error_no_memory();
    }
    return cursor_failure(samples);
}
