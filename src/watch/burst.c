#include "watch/burst.h"

#include "base/clock.h"

// A longer launch has waited for room in the GPU's queue, or for a core. Should CUPTI really take
// more, the steps show it.
#define LONGEST_LAUNCH (100 * MICROSECOND)
#define LONGEST_PER_KERNEL (10 * MICROSECOND)
#define LONGEST_SWITCHING (5 * SECOND) // the job may have been stopped meanwhile

#define KEEP(burst, list, ...)                                                                     \
    ((burst)->dropped +=                                                                           \
     (burst)->list.count == BURST_MAX_RECORDS || !vector_push(&(burst)->list, __VA_ARGS__))

struct burst_launch *burst_launch_of(const struct burst *burst, uint32_t correlation)
{
    const uint64_t *index = map_find(&burst->launch_indexes, correlation);
    return index ? &burst->launches.items[*index] : NULL;
}

static void take_launch(struct burst *burst, const struct wire_gpu_call *call)
{
    int64_t start = feed_time(burst->feed, call->start), end = feed_time(burst->feed, call->end);
    // A call that was under way as the burst began has no start.
    if (start > end || end - start > 60 * SECOND)
        start = end;
    burst->first_launch = MIN(burst->first_launch ?: end, end);
    // A runtime function and the driver's inside it are one launch.
    const uint64_t *earlier = map_find(&burst->launch_indexes, call->correlation);
    if (earlier) {
        struct burst_launch *known = &burst->launches.items[*earlier];
        known->start = MIN(known->start, start);
        known->end = MAX(known->end, end);
        known->launcher = known->launcher ?: call->head.id;
        return;
    }
    size_t index = burst->launches.count;
    KEEP(burst, launches,
         (struct burst_launch){.start = start,
                               .end = end,
                               .correlation = call->correlation,
                               .tid = call->tid,
                               .launcher = call->head.id});
    if (burst->launches.count > index)
        burst->dropped += !map_put(&burst->launch_indexes, call->correlation, index);
}

static void take_kernel(struct burst *burst, const struct wire_gpu_work *work)
{
    struct burst_kernel kernel = {.name = work->head.id,
                                  .correlation = work->correlation,
                                  .device = work->device,
                                  .stream = work->stream};
    if (work->head.type == WIRE_GPU_KERNEL) {
        kernel.start = feed_time(burst->feed, work->start);
        kernel.end = MAX(kernel.start, feed_time(burst->feed, work->end));
    }
    if (kernel.device < WIRE_GPU_MAX_DEVICES)
        KEEP(burst, kernels, kernel);
    else
        burst->dropped++;
}

static void take_switch(struct burst *burst, const struct wire_gpu_switch *record)
{
    *(record->head.detail ? &burst->on : &burst->off) = feed_time(burst->feed, record->time);
    burst->switching_cost = MAX(0, MIN(record->cost, LONGEST_SWITCHING));
}

void burst_take(void *context, const struct wire_record *record)
{
    struct burst *burst = context;
    uint8_t type = record->type;
    if (type == WIRE_GPU_LAUNCH && RECORD_AS(wire_gpu_call, record))
        take_launch(burst, (const void *)record);
    else if ((type == WIRE_GPU_KERNEL || type == WIRE_GPU_UNFINISHED) &&
             RECORD_AS(wire_gpu_work, record))
        take_kernel(burst, (const void *)record);
    else if (type == WIRE_GPU_SWITCH && RECORD_AS(wire_gpu_switch, record))
        take_switch(burst, (const void *)record);
    else if (type == WIRE_GPU_DEVICE && record->detail < WIRE_GPU_MAX_DEVICES)
        burst->device_names[record->detail] = record->id;
}

static int compare_launches(const void *left, const void *right)
{
    const struct burst_launch *a = left, *b = right;
    return COMPARE(a->end, b->end);
}

static void order_launches(struct burst *burst)
{
    vector_sort(&burst->launches, compare_launches);
    for (size_t i = 0; i < burst->launches.count; i++)
        burst->dropped += !map_put(&burst->launch_indexes, burst->launches.items[i].correlation, i);
}

/** Maps each stream to the index of the last kernel that ended on it. */
static void find_last_kernels(struct burst *burst, struct map *last_kernels)
{
    VECTOR_EACH (kernel, &burst->kernels) {
        uint64_t stream = map_pair(kernel->device, kernel->stream);
        const uint64_t *last = map_find(last_kernels, stream);
        if (kernel->end > (last ? burst->kernels.items[*last].end : 0))
            burst->dropped += !map_put(last_kernels, stream, kernel - burst->kernels.items);
    }
}

/** Of a kernel without times. A stream runs its kernels in the order of their launches. */
static int64_t earliest_start(const struct burst *burst, const struct map *last_kernels,
                              const struct burst_kernel *kernel, int64_t launched)
{
    const uint64_t *index = map_find(last_kernels, map_pair(kernel->device, kernel->stream));
    const struct burst_kernel *last = index ? &burst->kernels.items[*index] : NULL;
    // If it was overtaken, it has run, and CUPTI had no memory to time it.
    bool is_queued = last && (int32_t)(kernel->correlation - last->correlation) >= 0;
    return is_queued ? MAX(launched, last->end) : launched;
}

// All of each call counts, since CUPTI's part of it cannot be told from the driver's.
static int64_t launching_cost(const struct burst *burst)
{
    int64_t cost = 0;
    VECTOR_EACH (launch, &burst->launches)
        cost += MIN(launch->end - launch->start,
                    LONGEST_LAUNCH + LONGEST_PER_KERNEL * launch->kernel_count);
    return MIN(cost, burst->off - burst->on);
}

struct burst_measures burst_measure(struct burst *burst)
{
    order_launches(burst);
    SCOPED(map) struct map last_kernels = {0};
    find_last_kernels(burst, &last_kernels);

    struct burst_measures measures = {.known_until = burst->off, .is_settled = true};
    int64_t halfway = burst->first_launch + (burst->off - burst->first_launch) / 2;
    int64_t last_launch = burst->launches.count ? vector_last(&burst->launches)->start : burst->on;
    VECTOR_EACH (kernel, &burst->kernels) {
        struct burst_launch *launch = burst_launch_of(burst, kernel->correlation);
        if (launch) {
            launch->kernel_count++;
            measures.latency = MAX(measures.latency, (kernel->end ?: burst->off) - launch->start);
            measures.is_settled &= kernel->end || launch->start > halfway;
        }
        // A launch that is missing was still under way at the end.
        if (!kernel->end)
            measures.known_until =
                MIN(measures.known_until, earliest_start(burst, &last_kernels, kernel,
                                                         launch ? launch->start : last_launch));
    }
    measures.cost = burst->switching_cost + launching_cost(burst);
    return measures;
}

void burst_free(struct burst *burst)
{
    vector_free(&burst->launches);
    vector_free(&burst->kernels);
    map_free(&burst->launch_indexes);
    *burst = (struct burst){0};
}
