// Sorts a GPU's time into the pools of the ledger. The GPUs of one process count as one.
#include "analysis/gpu/kernel_names.h"
#include "analysis/rules/evidence.h"
#include "analysis/source_status.h"

// Nanoseconds.
#define LAUNCH_LATENCY 10000   // work launched this long before a gap was on its way in time
#define LONGEST_LATENCY 200000 // work that has not begun this long after its launch is held up

struct sweep {
    struct evidence *evidence;
    struct span activity;  // from the first launch
    struct span computing; // the latest stretch of it
    struct spans covering; // the stretches of computing that meet a collective or a copy
    struct map products;   // by symbol: 2 for a slow product, 1 for any other kernel
};

struct copy_route copy_route_of(const struct evidence *evidence, const struct gpu_work *work)
{
    if (work->kind != EVENT_COPY)
        return (struct copy_route){0};
    const char *name = evidence_name(evidence, work->symbol);
    return (struct copy_route){strstr(name, "HtoD"), strstr(name, "DtoH"),
                               strstr(name, "Pageable")};
}

static bool is_slow_product(struct sweep *sweep, uint32_t symbol)
{
    uint64_t *known = map_slot(&sweep->products, symbol);
    if (known && !*known) {
        const char *name = evidence_name(sweep->evidence, symbol);
        enum kernel_class class = kernel_class_of(name);
        // Products with a vector, and the helpers of others, would gain nothing.
        bool is_product = (class == KERNEL_GEMM || class == KERNEL_CONV) &&
                          !strcasestr(name, "gemv") && !strcasestr(name, "reduce");
        *known = 1 + (is_product && kernel_tensor_core_use(name) == TENSOR_CORE_NO);
    }
    return known && *known == 2;
}

static void end_computing(struct sweep *sweep)
{
    const struct spans *moving = &sweep->evidence->exposed;
    if (moving->list.count && vector_last(&moving->list)->end > sweep->computing.start)
        spans_add(&sweep->covering, sweep->computing.start, sweep->computing.end);
}

/** Up to its launch the GPU was starved of `work`; from a little after, the work was queued. */
static void add_gap(struct sweep *sweep, const struct gpu_work *work)
{
    struct evidence *evidence = sweep->evidence;
    int64_t start = sweep->activity.end, fed = evidence->activity->api_calls ? start : work->start;
    if (work->has_launch && work->launch.end >= start - LAUNCH_LATENCY)
        fed = MIN(work->start, work->launch.end + LONGEST_LATENCY);
    if (start == -TIME_LIMIT) {
        // First work that has to wait shows a GPU still busy with what the trace does not hold.
        bool was_free = fed == work->start;
        sweep->activity.start =
            was_free && work->has_launch ? MIN(work->launch.start, fed) : work->start;
        if (!was_free)
            return;
    }
    spans_add(&evidence->queued, fed, work->start);
    spans_add(&evidence->starved, start, fed);
    if (fed > start)
        evidence_note(evidence, &evidence->gaps, suspect_of_work(work, (struct span){start, fed}));
}

static void add_kernel(struct sweep *sweep, const struct gpu_work *work, struct suspect suspect)
{
    struct evidence *evidence = sweep->evidence;
    evidence->kernel_count++;
    evidence->kernel_time = time_add(evidence->kernel_time, work->end - work->start);
    if (work->start > sweep->computing.end) {
        end_computing(sweep);
        sweep->computing.start = work->start;
    }
    sweep->computing.end = MAX(sweep->computing.end, work->end);
    if (is_slow_product(sweep, work->symbol)) {
        evidence_note(evidence, &evidence->slow_products, suspect);
        spans_add(&evidence->slow_compute, work->start, work->end);
    }
}

static void add_work(struct sweep *sweep, const struct gpu_work *work)
{
    struct evidence *evidence = sweep->evidence;
    if (work->start > sweep->activity.end)
        add_gap(sweep, work);
    sweep->activity.end = MAX(sweep->activity.end, work->end);

    struct suspect suspect = suspect_of_work(work, (struct span){work->start, work->end});
    struct copy_route route = copy_route_of(evidence, work);
    if (work->class == WORK_COMPUTE) {
        add_kernel(sweep, work, suspect);
    } else if (work->class == WORK_COMMUNICATION) {
        evidence_note(evidence, &evidence->collectives, suspect);
        spans_add(&evidence->collective_waits, work->start, work->end);
        spans_add(&evidence->exposed, work->start, work->end);
    } else if (route.to_device || route.to_host) {
        evidence_note(evidence,
                      route.is_pageable ? &evidence->pageable_copies : &evidence->pinned_copies,
                      suspect);
        spans_add(&evidence->exposed, work->start, work->end);
    }
}

/** Whether the source dropped work, or ended early. */
static bool is_partial(const struct evidence *evidence)
{
    const struct trace_source *source = source_of(evidence->trace, evidence->process, "gpu");
    return source && (source->dropped || *source->reason);
}

struct span find_gpu_time(struct evidence *evidence)
{
    struct span never = {-TIME_LIMIT, -TIME_LIMIT};
    struct sweep sweep = {.evidence = evidence, .activity = never, .computing = never};
    VECTOR_EACH (work, &evidence->activity->work)
        add_work(&sweep, work);
    end_computing(&sweep);
    if (evidence->activity->work.count)
        evidence->gpu_span =
            (struct span){evidence->activity->work.items[0].start, sweep.activity.end};
    spans_subtract(&evidence->exposed, &sweep.covering);
    if (!is_partial(evidence))
        spans_add(&evidence->starved, sweep.activity.end, TIME_LIMIT);
    scoped_spans(&sweep.covering);
    map_free(&sweep.products);
    return sweep.activity;
}
