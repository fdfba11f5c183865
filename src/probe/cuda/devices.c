#include "probe/cuda/devices.h"

#include <string.h>

#include "probe/cuda/driver.h"
#include "probe/dictionary.h"
#include "probe/probe.h"
#include "wire/gpu.h"

static struct device {
    char name[128];
    uint8_t uuid[CUDA_UUID_SIZE];
    size_t memory_bytes;
    bool active, written;
} devices[WIRE_GPU_MAX_DEVICES];

static uint32_t device_count;

static uint32_t surveyor;
static int64_t survey_start, survey_end;
static uint64_t unsurveyed; // a bit for each device that had work before its name was known

void devices_forget(void)
{
    device_count = 0;
    unsurveyed = 0;
}

bool devices_are_known(void)
{
    return device_count;
}

void devices_survey(void)
{
    surveyor = probe_thread_id(pthread_self());
    survey_start = wire_now();
    int count = driver_device_count();
    // In the default mode, what CUPTI allocates for us could invalidate a graph being captured.
    cuda.cuThreadExchangeStreamCaptureMode(&(uint32_t){CUDA_CAPTURE_RELAXED});
    device_count = count < WIRE_GPU_MAX_DEVICES ? count : WIRE_GPU_MAX_DEVICES;
    for (uint32_t i = 0; i < device_count; i++) {
        struct device *device = &devices[i];
        *device = (struct device){0};
        int handle;
        if (cuda.cuDeviceGet(&handle, i) != CUDA_OK)
            continue;
        cuda.cuDeviceGetName(device->name, sizeof(device->name) - 1, handle);
        cuda.cuDeviceGetUuid_v2(device->uuid, handle);
        cuda.cuDeviceTotalMem_v2(&device->memory_bytes, handle);
        device->active = driver_has_context(handle) || unsurveyed >> i & 1;
    }
    survey_end = wire_now();
}

bool devices_were_asked(uint32_t tid, int64_t time)
{
    return tid == surveyor && time >= survey_start && time <= survey_end;
}

void devices_write_active(struct stream *stream)
{
    for (uint32_t i = 0; i < device_count; i++)
        if (devices[i].active)
            devices_write(stream, i);
}

void devices_write(struct stream *stream, uint32_t device)
{
    if (!device_count && device < WIRE_GPU_MAX_DEVICES)
        unsurveyed |= UINT64_C(1) << device;
    if (device >= device_count || devices[device].written)
        return;
    struct wire_gpu_device *record = stream_reserve(stream, WIRE_GPU_DEVICE, sizeof(*record));
    if (!record)
        return;
    record->head.detail = device;
    record->head.id = dictionary_text(devices[device].name);
    record->memory_bytes = devices[device].memory_bytes;
    memcpy(record->uuid, devices[device].uuid, sizeof(record->uuid));
    stream_commit(stream);
    devices[device].written = true;
}
