#include "analysis/cells.h"
#include "analysis/counters/gpu_metrics.h"

static const struct column columns[] = {
    {"host", "Host"},
    {"gpu", "GPU"},
    {"pid", "PID"},
    {"rank", "Rank"},
    {"device", "Job's number"},
    {"name", "Name"},
    {"uuid", "UUID"},
    {"utilization", "Busy"},
    {"peak_used_bytes", "Peak memory"},
    {"least_free_bytes", "Least free"},
    {"power_w", "Watts"},
    {"power_limit_w", "Limit"},
    {"clock_mhz", "MHz"},
    {"max_clock_mhz", "Max MHz"},
    {"peak_temperature_c", "°C"},
    {"throttled", "Throttled"},
    {"throttle_reasons", "By"},
    {"pcie_generation", "PCIe"},
    {"pcie_max_generation", "Max PCIe"},
    {"pcie_width", "Lanes"},
    {"pcie_max_width", "Max lanes"},
    {"pcie_sent_bytes_per_s", "PCIe out/s"},
    {"pcie_received_bytes_per_s", "PCIe in/s"},
    {"nvlink_bytes_per_s", "NVLink/s"},
};

struct error *gpu_metrics_table(const struct trace *trace, struct table **out)
{
    SCOPED(vector) gpu_metrics_list gpus = {0};
    struct error *error = gpu_metrics_read(trace, &gpus);
    if (error)
        return error;
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    VECTOR_EACH (gpu, &gpus) {
        const struct trace_process *process = &trace->processes.items[gpu->process];
        SCOPED(buffer) struct buffer reasons = {0};
        throttle_reasons_print(&reasons, gpu->either.reasons);
        TABLE_ADD(table, cell_text(trace->hosts.items[process->host].name), cell_id(gpu->index),
                  cell_if(gpu->device, cell_id(process->pid)),
                  cell_if(gpu->device, cell_id(process->rank)),
                  cell_id(gpu->device ? gpu->device->id : UNKNOWN), cell_text(gpu->name),
                  cell_text(gpu->uuid), figure_share(gpu->utilization / 100),
                  figure_bytes(gpu->peak_used), figure_bytes(gpu->least_free),
                  figure_count(gpu->power), figure_count(gpu->power_limit),
                  figure_count(gpu->clock), figure_count(gpu->max_clock),
                  figure_count(gpu->peak_temperature), cell_share(gpu->either.time, gpu->watched),
                  cell_text(buffer_string(&reasons)), figure_count(gpu->pcie_generation),
                  figure_count(gpu->pcie_max_generation), figure_count(gpu->pcie_width),
                  figure_count(gpu->pcie_max_width), figure_bytes(gpu->pcie_sent),
                  figure_bytes(gpu->pcie_received), figure_bytes(gpu->nvlink));
    }
    table_sort(table, "host", SMALLEST_FIRST);
    return table_finish(&table, out);
}
