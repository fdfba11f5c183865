// How a capture's sources are to behave.
#pragma once

#include <stdint.h>

#define WIRE_RANGE_NAME_SIZE 256

enum wire_trigger {
    WIRE_TRIGGER_NONE,
    WIRE_TRIGGER_NVTX,
    WIRE_TRIGGER_PROFILER_API, // cudaProfilerStart and cudaProfilerStop
};

struct wire_settings {
    int64_t osrt_threshold;           // shorter calls are not recorded
    int64_t osrt_backtrace_threshold; // shorter calls have no stack
    uint32_t trigger;                 // enum wire_trigger: what starts and ends recording
    uint32_t range_count;             // how many ranges a process records; 0 for all
    uint8_t traces_forks;             // a forked child is recorded before it calls exec
    uint8_t flushes_on_synchronize;
    char range[WIRE_RANGE_NAME_SIZE]; // MESSAGE, MESSAGE@DOMAIN or MESSAGE@*
};
