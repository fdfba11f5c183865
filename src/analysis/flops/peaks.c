#include "analysis/flops/peaks.h"

#include <ctype.h>

#include "base/words.h"

// The first row whose words are all in the name counts. Where a GPU has no TF32, that is its FP32.
static const struct {
    const char *model, *variant;
    struct peaks peaks;
} devices[] = {
    {"MIG", NULL, {0, {0}}}, // some share of a GPU
    //              GB/s   fp64 fp32 tf32 16 bits, 8, 4
    {"V100", "PCIE", {900, {7, 14, 14, 112}}},
    {"V100", NULL, {900, {7.8, 15.7, 15.7, 125}}},
    {"T4", NULL, {320, {0, 8.1, 8.1, 65, 130}}},
    {"A10", NULL, {600, {0, 31.2, 62.5, 125, 250}}},
    {"A100", "40GB", {1555, {19.5, 19.5, 156, 312, 624}}},
    {"A100", "200", {1555, {19.5, 19.5, 156, 312, 624}}}, // PG509-200 has 40 GB
    {"A100", "PCIe", {1935, {19.5, 19.5, 156, 312, 624}}},
    {"A100", NULL, {2039, {19.5, 19.5, 156, 312, 624}}},
    {"L4", NULL, {300, {0, 30.3, 60, 121, 242}}},
    {"L20", NULL, {864, {0, 59.8, 59.8, 119.5, 239}}},
    {"L40S", NULL, {864, {0, 91.6, 183, 362, 733}}},
    {"H20", "3e", {4800, {0, 44, 74, 148, 296}}},
    {"H20", NULL, {4000, {0, 44, 74, 148, 296}}},
    {"H100", "PCIe", {2000, {51, 51, 378, 756, 1513}}},
    {"H100", "NVL", {3900, {60, 60, 417, 835, 1671}}},
    {"H100", NULL, {3350, {67, 67, 495, 989, 1979}}},
    {"H200", "NVL", {4800, {60, 60, 417, 835, 1671}}},
    {"H200", NULL, {4800, {67, 67, 495, 989, 1979}}},
    {"B200", NULL, {7700, {37, 75, 1125, 2250, 4500, 9000}}},
    {"MI210", NULL, {1638, {45.3, 45.3, 45.3, 181, 181}}},
    {"MI250X", NULL, {1638, {47.9, 47.9, 47.9, 191.5, 191.5}}}, // a job sees each die as a GPU
    // Its kernels' names do not tell TF32, which torch leaves off there.
    {"MI300X", NULL, {5300, {163.4, 163.4, 163.4, 1307, 2615}}},
    {"MI325X", NULL, {6000, {163.4, 163.4, 163.4, 1307, 2615}}},
};

static bool has_word(const char *name, const char *word)
{
    for (const char *at = name; (at = strcasestr(at, word)); at++)
        if ((at == name || !isalnum((unsigned char)at[-1])) &&
            !isalnum((unsigned char)at[strlen(word)]))
            return true;
    return false;
}

static struct peaks known_peaks(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(devices); i++)
        if (has_word(name, devices[i].model) &&
            (!devices[i].variant || has_word(name, devices[i].variant)))
            return devices[i].peaks;
    return (struct peaks){0};
}

static bool has_stream(const struct trace *trace, const struct trace_device *device)
{
    VECTOR_EACH (id, &trace->parts.items[device->process].tracks) {
        const struct trace_track *track = &trace->tracks.items[*id];
        if (track->type == TRACK_STREAM && track->device == device->id)
            return true;
    }
    return false;
}

/** The name that the GPUs share; "" if they differ, and NULL if there are none. */
static const char *common_name(const struct trace *trace, uint32_t process, bool only_busy)
{
    const char *name = NULL;
    VECTOR_EACH (id, &trace->parts.items[process].devices) {
        const struct trace_device *device = &trace->devices.items[*id];
        if (*device->name && (!only_busy || has_stream(trace, device)))
            name = !name || strcmp(name, device->name) == 0 ? device->name : "";
    }
    return name;
}

struct peaks peaks_of(const struct trace *trace, uint32_t process)
{
    // On ROCm, Kineto numbers the GPUs in one way in its list and in another in its events.
    const char *name = common_name(trace, process, true) ?: common_name(trace, process, false);
    struct peaks peaks = known_peaks(name ?: "");
    if (trace->stated_peak.gbps)
        peaks.gbps = trace->stated_peak.gbps;
    for (int precision = 0; trace->stated_peak.tflops && precision < PRECISION_COUNT; precision++)
        peaks.tflops[precision] = trace->stated_peak.tflops;
    return peaks;
}

enum precision precision_of(const struct torch_type *type, bool on_tensor_cores)
{
    if (!type || starts_with(type->name, "Complex"))
        return PRECISION_OTHER;
    if (type->size == 1)
        return ends_with(type->name, "_x2") ? PRECISION_4 : PRECISION_8;
    if (type->size == 4)
        return on_tensor_cores ? PRECISION_TF32 : PRECISION_FP32;
    return type->size == 2 ? PRECISION_16 : PRECISION_FP64;
}
