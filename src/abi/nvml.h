// The part of NVML's interface that we use. tests/abi checks it against NVIDIA's header.
#pragma once

#include <stdint.h>

#define ML_OK 0
#define ML_BAD_ARGUMENT 2
#define ML_NOT_SUPPORTED 3
#define ML_NO_PERMISSION 4
#define ML_NOT_FOUND 6
#define ML_TOO_SMALL 7
#define ML_NO_DRIVER 9
#define ML_TIMEOUT 10
#define ML_NO_FUNCTION 13
#define ML_GPU_LOST 15
#define ML_RESET_REQUIRED 16
#define ML_NO_DATA 21
#define ML_OTHER_VERSION 25 // of a structure
#define ML_DEPRECATED 26
#define ML_TEXT_SIZE 96 // of a name or UUID
#define ML_CLOCK_SM 1
#define ML_CLOCK_MEMORY 2
#define ML_SENSOR_GPU 0
#define ML_PCIE_SENT 0
#define ML_PCIE_RECEIVED 1
#define ML_LOWEST_PERFORMANCE 15
#define ML_ECC_CORRECTED 0
#define ML_ECC_UNCORRECTED 1
#define ML_ECC_VOLATILE 0
#define ML_ECC_LIFETIME 1
#define ML_EVENT_XID 8
#define ML_MAX_LINKS 18
#define ML_LINK_TO_SWITCH 2
#define ML_LINK_REPLAYS 0
#define ML_LINK_RECOVERIES 1
#define ML_LINK_CRC_ERRORS 2
#define ML_FIELD_RETIRED_SINGLE 29
#define ML_FIELD_RETIRED_DOUBLE 30
#define ML_FIELD_RETIREMENT_PENDING 31
#define ML_FIELD_NVLINK_MBPS 90
#define ML_FIELD_NVLINK_REPLAYS 161
#define ML_FIELD_NVLINK_RECOVERIES 162
#define ML_FIELD_NVLINK_CRC_ERRORS 163
#define ML_FIELD_NVLINK5_BAD_PACKETS 208
#define ML_FIELD_NVLINK5_RECOVERIES 215
#define ML_FIELD_MEMORY_TEMPERATURE 82
#define ML_FIELD_NVLINK_SENT_KIB 138
#define ML_FIELD_NVLINK_RECEIVED_KIB 139
#define ML_ALL_LINKS UINT32_MAX
#define ML_VALUE_UINT32 1
#define ML_VALUE_UINT64 3

struct ml_memory {
    uint32_t version;
    uint64_t total, reserved, free, used;
};

#define ML_MEMORY_VERSION (sizeof(struct ml_memory) | 2 << 24)

struct ml_utilization {
    uint32_t gpu, memory;
};

struct ml_field {
    uint32_t id, scope;
    int64_t time, latency;
    uint32_t type, status;
    union {
        uint32_t uint32;
        uint64_t uint64;
    };
};

struct ml_pci {
    char short_address[16];
    uint32_t domain, bus, device, model, board;
    char address[32];
};

struct ml_process {
    uint32_t pid;
    uint64_t memory; // UINT64_MAX if unknown
    uint32_t gpu_instance, compute_instance;
};

// Drivers 535.43 to 535.86 write entries of this size under the same function names.
#define ML_WIDE_PROCESS_SIZE 32

struct ml_event {
    void *device;
    uint64_t type, data;
    uint32_t gpu_instance, compute_instance;
};

// X(name, parameters); each returns ML_OK or an error. A device is a void *.
#define ML_FUNCTIONS(X)                                                                            \
    X(nvmlInit_v2, (void))                                                                         \
    X(nvmlDeviceGetCount_v2, (unsigned *))                                                         \
    X(nvmlDeviceGetHandleByIndex_v2, (unsigned, void **))                                          \
    X(nvmlDeviceGetUUID, (void *, char *, unsigned))                                               \
    X(nvmlDeviceGetName, (void *, char *, unsigned))                                               \
    X(nvmlDeviceGetMemoryInfo_v2, (void *, struct ml_memory *))                                    \
    X(nvmlDeviceGetUtilizationRates, (void *, struct ml_utilization *))                            \
    X(nvmlDeviceGetPowerUsage, (void *, unsigned *))                                               \
    X(nvmlDeviceGetEnforcedPowerLimit, (void *, unsigned *))                                       \
    X(nvmlDeviceGetTotalEnergyConsumption, (void *, unsigned long long *))                         \
    X(nvmlDeviceGetClockInfo, (void *, unsigned, unsigned *))                                      \
    X(nvmlDeviceGetMaxClockInfo, (void *, unsigned, unsigned *))                                   \
    X(nvmlDeviceGetTemperature, (void *, unsigned, unsigned *))                                    \
    X(nvmlDeviceGetFanSpeed, (void *, unsigned *))                                                 \
    X(nvmlDeviceGetCurrentClocksThrottleReasons, (void *, unsigned long long *))                   \
    X(nvmlDeviceGetCurrPcieLinkGeneration, (void *, unsigned *))                                   \
    X(nvmlDeviceGetCurrPcieLinkWidth, (void *, unsigned *))                                        \
    X(nvmlDeviceGetMaxPcieLinkGeneration, (void *, unsigned *))                                    \
    X(nvmlDeviceGetMaxPcieLinkWidth, (void *, unsigned *))                                         \
    X(nvmlDeviceGetPcieReplayCounter, (void *, unsigned *))                                        \
    X(nvmlDeviceGetPcieThroughput, (void *, unsigned, unsigned *))                                 \
    X(nvmlDeviceGetPciInfo_v3, (void *, struct ml_pci *))                                          \
    X(nvmlDeviceGetPerformanceState, (void *, unsigned *))                                         \
    X(nvmlDeviceGetMigMode, (void *, unsigned *, unsigned *))                                      \
    X(nvmlDeviceGetTotalEccErrors, (void *, unsigned, unsigned, unsigned long long *))             \
    X(nvmlDeviceGetRemappedRows, (void *, unsigned *, unsigned *, unsigned *, unsigned *))         \
    X(nvmlDeviceGetNvLinkState, (void *, unsigned, unsigned *))                                    \
    X(nvmlDeviceGetNvLinkRemoteDeviceType, (void *, unsigned, unsigned *))                         \
    X(nvmlDeviceGetNvLinkErrorCounter, (void *, unsigned, unsigned, unsigned long long *))         \
    X(nvmlDeviceGetComputeRunningProcesses_v3, (void *, unsigned *, void *))                       \
    X(nvmlDeviceGetGraphicsRunningProcesses_v3, (void *, unsigned *, void *))                      \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v3, (void *, unsigned *, void *))                    \
    X(nvmlEventSetCreate, (void **))                                                               \
    X(nvmlDeviceRegisterEvents, (void *, unsigned long long, void *))                              \
    X(nvmlEventSetWait_v2, (void *, struct ml_event *, unsigned))                                  \
    X(nvmlDeviceGetFieldValues, (void *, int, struct ml_field *))
