#include <string.h>

#include "diagnose/gpu/survey.h"

static int64_t read_figure(size_t gpu, uint16_t field, double scale)
{
    struct gpu_readings readings = {0};
    readings_add(&readings, field);
    amdsmi_meter.read(gpu, &readings);
    return isnan(readings.values[0]) ? UNKNOWN : llround(readings.values[0] * scale);
}

static void read_figures(size_t gpu, struct gpu_figures *f)
{
    f->temperature_c = read_figure(gpu, FIELD_GPU_TEMP, 1);
    f->power_mw = read_figure(gpu, FIELD_POWER_USAGE, 1000);
    f->utilization = read_figure(gpu, FIELD_GPU_UTIL, 1);
    f->memory_used_bytes = read_figure(gpu, FIELD_FB_USED, MIB);
    f->memory_total_bytes = read_figure(gpu, FIELD_FB_TOTAL, MIB);
    f->sm_clock_mhz = read_figure(gpu, FIELD_SM_CLOCK, 1);
    f->max_sm_clock_mhz = read_figure(gpu, FIELD_MAX_SM_CLOCK, 1);
    f->memory_clock_mhz = read_figure(gpu, FIELD_MEM_CLOCK, 1);
    f->pcie_generation = read_figure(gpu, FIELD_PCIE_LINK_GEN, 1);
    f->pcie_max_generation = read_figure(gpu, FIELD_PCIE_MAX_LINK_GEN, 1);
    f->pcie_width = read_figure(gpu, FIELD_PCIE_LINK_WIDTH, 1);
    f->pcie_max_width = read_figure(gpu, FIELD_PCIE_MAX_LINK_WIDTH, 1);
    f->pcie_replays = read_figure(gpu, FIELD_PCIE_REPLAY_COUNTER, 1);
}

void amd_survey(void *self)
{
    struct vendor_survey *vendor = self;
    struct gpu_identities found = {0};
    scout_enter(&vendor->scout, "amdsmi_init");
    SCOPED(error) struct error *error = amdsmi_meter.open(&found);
    vendor->is_installed = !error || error->code != ERROR_NOT_FOUND;
    snprintf(vendor->problem, sizeof(vendor->problem), "%s", error ? error->message : "");
    for (size_t i = 0; !error && i < found.count; i++) {
        struct gpu_survey *gpu = &vendor->gpus[i];
        memcpy(gpu->name, found.items[i].name, sizeof(gpu->name));
        memcpy(gpu->uuid, found.items[i].uuid, sizeof(gpu->uuid));
        gpu->figures = unknown_figures;
        gpu->figures.index = found.items[i].index;
        vendor->count++;
        scout_enter(&vendor->scout, "AMD SMI");
        read_figures(i, &gpu->figures);
        gpu->is_open = gpu->is_complete = true;
    }
}
