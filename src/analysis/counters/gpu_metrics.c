#include "analysis/counters/gpu_metrics.h"

#include <math.h>

struct throttlings {
    struct throttling faults, limits, either;
};

typedef VECTOR(struct throttlings) throttling_list; // by series

static void add_throttling(struct throttling *sum, unsigned reasons, int64_t start, int64_t end)
{
    if (!reasons)
        return;
    sum->time += end - start;
    sum->reasons |= reasons;
    if (end - start > sum->longest_end - sum->longest_start) {
        sum->longest_start = start;
        sum->longest_end = end;
    }
}

static bool add_stretch(void *context, const counter_list *list, size_t index, int64_t start,
                        int64_t end, double value)
{
    throttling_list *sums = context;
    if (strcmp(list->items[index].name, GPU_COUNTER_THROTTLE) != 0 || value < 0)
        return true;
    while (sums->count <= index)
        if (!vector_push(sums, (struct throttlings){0}))
            return false;
    unsigned reasons = (unsigned)fmod(value, 0x10000);
    struct throttlings *sum = &sums->items[index];
    add_throttling(&sum->faults, reasons & THROTTLE_FAULTS, start, end);
    add_throttling(&sum->limits, reasons & THROTTLE_LIMITS, start, end);
    add_throttling(&sum->either, reasons & (THROTTLE_FAULTS | THROTTLE_LIMITS), start, end);
    return true;
}

static struct gpu_metrics measure(const counter_list *list, const struct counter_series *first,
                                  const throttling_list *sums)
{
    struct gpu_metrics gpu = {
        .label = first->subject ?: "a GPU", .index = first->subject_id, .process = first->process};
    gpu.utilization = counters_figures(list, first, GPU_COUNTER_UTILIZATION).mean;
    gpu.peak_used = counters_figures(list, first, GPU_COUNTER_MEMORY_USED).max;
    gpu.least_free = counters_figures(list, first, GPU_COUNTER_MEMORY_FREE).min;
    gpu.power = counters_figures(list, first, GPU_COUNTER_POWER).mean;
    gpu.power_limit = counters_figures(list, first, GPU_COUNTER_POWER_LIMIT).max;
    gpu.clock = counters_figures(list, first, GPU_COUNTER_CLOCK).mean;
    gpu.max_clock = counters_figures(list, first, GPU_COUNTER_MAX_CLOCK).max;
    gpu.peak_temperature = counters_figures(list, first, GPU_COUNTER_TEMPERATURE).max;
    gpu.pcie_sent = counters_figures(list, first, GPU_COUNTER_PCIE_SENT).mean;
    gpu.pcie_received = counters_figures(list, first, GPU_COUNTER_PCIE_RECEIVED).mean;
    gpu.nvlink = counters_figures(list, first, GPU_COUNTER_NVLINK).mean;
    gpu.pcie_generation = counters_figures(list, first, GPU_COUNTER_PCIE_GENERATION).max;
    gpu.pcie_max_generation = counters_figures(list, first, GPU_COUNTER_PCIE_MAX_GENERATION).max;
    gpu.pcie_width = counters_figures(list, first, GPU_COUNTER_PCIE_WIDTH).max;
    gpu.pcie_max_width = counters_figures(list, first, GPU_COUNTER_PCIE_MAX_WIDTH).max;
    const struct counter_series *found = counters_find(list, first, GPU_COUNTER_THROTTLE);
    if (found && (size_t)(found - list->items) < sums->count) {
        const struct throttlings *sum = &sums->items[found - list->items];
        gpu.watched = counter_time(found);
        gpu.faults = sum->faults;
        gpu.limits = sum->limits;
        gpu.either = sum->either;
    }
    return gpu;
}

static void join_to_job(const struct trace *trace, struct gpu_metrics *gpu)
{
    VECTOR_EACH (device, &trace->devices) {
        const char *uuid = trace_text_arg(trace, device->args, "uuid");
        if (uuid && gpu->uuid && strcmp(uuid, gpu->uuid) == 0) {
            gpu->device = device;
            gpu->process = device->process;
            return;
        }
    }
}

static uint32_t host_of(const struct trace *trace, const struct gpu_metrics *gpu)
{
    return trace->processes.items[gpu->process].host;
}

struct error *gpu_metrics_read(const struct trace *trace, gpu_metrics_list *out)
{
    SCOPED(vector) counter_list list = {0};
    SCOPED(vector) throttling_list sums = {0};
    struct error *error =
        counters_read(trace, "dcgm", &(struct counter_visitor){add_stretch, &sums}, &list);
    if (error)
        return error;
    VECTOR_EACH (series, &list) {
        if (counters_find(&list, series, NULL) != series)
            continue;
        struct gpu_metrics gpu = measure(&list, series, &sums);
        gpu.name = trace_text_arg(trace, series->args, "kind");
        gpu.uuid = trace_text_arg(trace, series->args, "uuid");
        join_to_job(trace, &gpu);
        if (!vector_push(out, gpu))
            return error_no_memory();
    }
    VECTOR_EACH (gpu, out)
        VECTOR_EACH (other, out)
            gpu->is_foreign |=
                !gpu->device && other->device && host_of(trace, gpu) == host_of(trace, other);
    return NULL;
}

void throttle_reasons_print(struct buffer *out, unsigned reasons)
{
    static const struct {
        unsigned bits;
        const char *text;
    } texts[] = {
        {THROTTLE_SOFTWARE_THERMAL | THROTTLE_HARDWARE_THERMAL, "overheating"},
        {THROTTLE_POWER_BRAKE, "power brake"},
        {THROTTLE_HARDWARE, "hardware slowdown"},
        {THROTTLE_POWER_CAP, "power cap"},
        {THROTTLE_CLOCK_SETTING, "clock setting"},
    };
    for (size_t i = 0, count = 0; i < COUNT_OF(texts); i++)
        if (reasons & texts[i].bits)
            buffer_printf(out, "%s%s", count++ ? ", " : "", texts[i].text);
}
