#include "analysis/analysis.h"

#include "analysis/calls/suspensions.h"
#include "analysis/comm/tables.h"
#include "analysis/counters/connections.h"
#include "analysis/counters/counters.h"
#include "analysis/counters/gpu_metrics.h"
#include "analysis/counters/ports.h"
#include "analysis/counters/scheduling.h"
#include "analysis/heap/tables.h"
#include "analysis/memory/tables.h"
#include "analysis/samples/incident_tables.h"
#include "analysis/samples/tables.h"
#include "analysis/snapshot/tables.h"
#include "analysis/summary/imported.h"
#include "base/words.h"

#define SPREAD "Count,Total,Total (estimate),Share,Mean,Median,Min,Max"

const struct report reports[] = {
    {"kernels", "", "gpu", kernels_table,
     "Kernel,Count,Total,Total (estimate),Share,Mean,Median,Max,Class,TC"},
    {"callers", "", "gpu", kernels_table,
     "Kernel,Count,Total,Total (estimate),Share,Operator,Line"},
    {"classes", "", "gpu", classes_table, NULL},
    {"launches", "cuda_kern_exec_sum", "gpu", launches_table,
     "Kernel,Count,Total,Median run,Call,Delay,Max delay,Skewed"},
    {"copies", "cuda_gpu_mem_time_sum cuda_gpu_mem_size_sum", "gpu", copies_table,
     "Copy,Count,Total,Share,Median,Max,MB,GB/s"},
    {"api", "cuda_api_sum", "gpu", api_table, NULL},
    {"ops", "", "torch", ops_table, NULL},
    {"shapes", "", "shapes", shapes_table, "Operator,Inputs,Count,Total,Self,GPU"},
    {"flops", "roofline", "flops", flops_table,
     "Operator,Inputs,Count,Time,TFLOP/s,GB/s,Of roof,Bound"},
    {"ranges", "nvtx_sum nvtx_gpu_proj_sum", "nvtx", ranges_table, NULL},
    {"modules", "", "pystack", modules_table, NULL},
    {"lines", "", "gpu", lines_table, NULL},
    {"python", "", "pystack", python_table, NULL},
    {"steps", "", "steps", steps_table,
     "Step,Time,PID,Rank,Duration,Compute,Comm,Memory,Input,Saving,Tokens,Requests,MFU,Loss,"
     "Grad norm,Note"},
    {"memory", "", "memory", memory_table,
     "Rank,PID,File,Device,Allocated,Reserved,Peak,At start,Growth/step,Other CUDA,"
     "Driver peak,Pools,GPU in use"},
    {"memory_holders", "", "memory", memory_holders_table,
     "Rank,PID,File,Device,At peak,Share,At end,Allocations,Operator,Line"},
    {"memory_steps", "", "memory", memory_steps_table, NULL},
    {"memory_series", "", "memory", memory_series_table, NULL},
    {"heap", "", "heap", heap_table, HEAP_HEADINGS},
    {"host_memory", "", "host_memory", host_memory_table, NULL},
    {"host_memory_series", "", "host_memory", host_memory_series_table, NULL},
    {"devices", "", "gpu", devices_table, DEVICE_HEADINGS},
    {"idle", "", "gpu", idle_table, NULL},
    {"cpu", "", "torch", cpu_table, NULL},
    {"ranks", "", "steps", ranks_table, NULL},
    {"osrt", "osrt_sum", "osrt", os_calls_table, NULL},
    {"suspended", "", "osrt", suspensions_table,
     "PID,Rank,TID,Thread,Reason,Count,Total,Share,Call,Mostly at"},
    {"counters", "", "cpu", counters_table, NULL},
    {"dcgm", "gpu_metrics", "dcgm", gpu_metrics_table,
     "GPU,Rank,Name,Busy,Peak memory,Watts,MHz,°C,Throttled,By"},
    {"rdma", "", "rdma", ports_table,
     "Port,Gb/s,Sent,Received,Reads,Writes,Errors,Losses,Wait,Notices"},
    {"scheduling", "", "cpu", scheduling_table, NULL},
    {"threads", "", "cpu", threads_table, NULL},
    {"net", "tcp", "net", connections_table, NULL},
    {"collectives", "", "comm", collectives_table,
     "Collective,Group,Ranks,Bytes,Count,Total,Wait,Median,GB/s,Bus GB/s,Last"},
    {"collective_ranks", "", "comm", collective_ranks_table, NULL},
    {"collective_calls", "", "comm", collective_calls_table,
     "Start,Rank,Collective,Group,Seq,Type,Bytes,Wait,Transfer,Bus GB/s,Last"},
    {"gpu_ranges", "", "gpu", gpu_ranges_table, NULL},
    {"fragmentation", "snapshot", "snapshot", fragmentation_table, NULL},
    {"segments", "", "snapshot", segments_table, NULL},
    {"blocks", "", "snapshot", blocks_table, NULL},
    {"block_stacks", "", "snapshot", block_stacks_table, NULL},
    {"load", "", "cpu_samples", load_table, LOAD_HEADINGS},
    {"native", "", "cpu_samples", sampled_native_table, NULL},
    {"python_samples", "", "python_samples", sampled_python_table, NULL},
    {"incidents", "", "incidents", incidents_table,
     "Time,Kind,PID,Rank,Usual step,Step,What happened"},
    {"categories", "", "import", categories_table, NULL},
    {"repairs", "", "import", repairs_table, NULL},
    {"cuda_gpu_kern_sum", "", "gpu", kernels_table, "Kernel," SPREAD},
    {"cuda_gpu_kern_gb_sum", "", "gpu", kernels_table,
     "Kernel,Count,Total,Share,Median,Grid,Block"},
    {"cuda_gpu_sum", "", "gpu", gpu_work_table, "Kernel," SPREAD},
    {"nvtx_kern_sum", "", "gpu", range_kernels_table, "Range,Kernel,Count,Total,Share,Median"},
    {"cuda_gpu_trace", "", "gpu", gpu_listing_table,
     "Start,Duration,Rank,GPU,Stream,Id,Bytes,Name"},
    {"cuda_api_trace", "", "gpu", api_listing_table, "Start,Duration,PID,Rank,Thread,Id,Name"},
    {0},
};

const struct report *report_find(const char *name)
{
    for (const struct report *report = reports; report->name; report++)
        if (strcmp(report->name, name) == 0 || is_listed(name, strlen(name), report->aliases))
            return report;
    return NULL;
}
