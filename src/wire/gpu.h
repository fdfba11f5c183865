// The records of the `gpu` source. One stream carries them all, in no order of time.
#pragma once

#include "wire/record.h"

enum wire_gpu_type {
    WIRE_GPU_DEVICE = WIRE_GPU_FIRST,
    WIRE_GPU_RUNTIME_CALL,
    WIRE_GPU_DRIVER_CALL,
    WIRE_GPU_KERNEL,
    WIRE_GPU_COPY,
    WIRE_GPU_SET,
    WIRE_GPU_SYNC,
};

#define WIRE_GPU_MAX_DEVICES 64

/** detail: the device's number in the process; id: its name. */
struct wire_gpu_device {
    struct wire_record head;
    uint64_t memory_bytes;
    uint8_t uuid[16];
};

/** id: the function's name as CUPTI spells it, with its version suffixes. */
struct wire_gpu_call {
    struct wire_record head;
    int64_t start, end;
    uint32_t tid, correlation;
};

/** How kernels, copies and sets begin. */
struct wire_gpu_work {
    struct wire_record head;
    int64_t start, end;
    uint32_t device, context, stream, correlation;
    uint64_t graph_node;
    uint32_t graph; // 0 outside a graph
    uint32_t reserved;
};

/** id: the kernel's name, mangled. */
struct wire_gpu_kernel {
    struct wire_gpu_work work;
    int32_t grid[3], block[3];
    uint32_t registers, shared_memory;
};

/** A copy or a set. The direction and the kinds of memory are CUPTI's numbers. */
struct wire_gpu_transfer {
    struct wire_gpu_work work;
    uint64_t bytes;
    uint8_t direction, source_kind, target_kind;
    uint8_t between_peers; // the two fields below are set
    uint16_t source_device, target_device;
};

/** detail: CUPTI's type of synchronisation. */
struct wire_gpu_sync {
    struct wire_record head;
    int64_t start, end;
    uint32_t context, stream, correlation;
    uint32_t reserved;
};
