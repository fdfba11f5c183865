// What the source dcgm measured of each GPU.
#pragma once

#include "analysis/counters/counters.h"
#include "base/bytes.h"
#include "trace/device_counters.h"

#define THROTTLE_FAULTS                                                                            \
    (THROTTLE_HARDWARE | THROTTLE_SOFTWARE_THERMAL | THROTTLE_HARDWARE_THERMAL |                   \
     THROTTLE_POWER_BRAKE)
#define THROTTLE_LIMITS (THROTTLE_POWER_CAP | THROTTLE_CLOCK_SETTING)

/** How long some throttle reasons held. */
struct throttling {
    int64_t time;
    unsigned reasons; // enum throttle_reason
    int64_t longest_start, longest_end;
};

/** Unknown figures are NAN. */
struct gpu_metrics {
    const char *label; // GPU 3
    int64_t index;
    const char *name, *uuid;           // may be NULL
    const struct trace_device *device; // the job's, with the same UUID; or NULL
    uint32_t process;                  // that device's, or else the one that holds the counters
    bool is_foreign;                   // the job is known to use other GPUs of the host

    double utilization;           // the mean, in percent
    double peak_used, least_free; // bytes
    double power, power_limit, clock, max_clock, peak_temperature;
    double pcie_sent, pcie_received, nvlink; // bytes a second
    // The best that was seen, and the best there could be.
    double pcie_generation, pcie_max_generation, pcie_width, pcie_max_width;

    int64_t watched; // for how long the throttle reasons are known
    struct throttling faults, limits, either;
};

typedef VECTOR(struct gpu_metrics) gpu_metrics_list;

struct error *gpu_metrics_read(const struct trace *trace, gpu_metrics_list *out);

/** For people: "power cap, overheating". */
void throttle_reasons_print(struct buffer *out, unsigned reasons);

struct error *gpu_metrics_table(const struct trace *trace, struct table **out);
