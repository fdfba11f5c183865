// The records of the `gpu` source. They come in no order of time.
#pragma once

#include "wire/python.h"
#include "wire/record.h"

enum wire_gpu_type {
    WIRE_GPU_DEVICE = WIRE_GPU_FIRST,
    WIRE_GPU_RUNTIME_CALL,
    WIRE_GPU_DRIVER_CALL,
    WIRE_GPU_KERNEL,
    WIRE_GPU_COPY,
    WIRE_GPU_SET,
    WIRE_GPU_SYNC,

    // In a burst, besides devices and kernels.
    WIRE_GPU_LAUNCH,     // wire_gpu_call; id: a wire_launcher, or 0
    WIRE_GPU_UNFINISHED, // wire_gpu_work, without times: a kernel that had yet to end
    WIRE_GPU_SWITCH = WIRE_GPU_UNFINISHED + 2, // as in the probes that jobs may still hold
};

/**
 * With the gpu source's bit in a request's sources: a burst. It records only kernels and their
 * launchers, and puts no hook into Python or torch.
 */
#define WIRE_BURST_BIT 31

#define WIRE_GPU_MAX_DEVICES 64

/**
 * In a launched job's environment: graphs are followed from the start of CUDA. With the value
 * "first", that ends with the first capture.
 */
#define WIRE_GRAPHS_VARIABLE "GPUTAP_GRAPHS"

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
    uint32_t graph;  // 0 outside a graph
    uint32_t origin; // the wire_origin at which that node was captured, or 0
};

/** A dictionary entry: a Python line or, with no file, an operator. */
struct wire_origin {
    uint32_t caller; // an earlier entry, or 0
    uint32_t name, file, line;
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

#define WIRE_LAUNCHER_MAX_DEPTH 256

/** A dictionary entry: a thread and its Python frames, innermost first. */
struct wire_launcher {
    uint32_t thread_name;
    struct wire_site sites[];
};

/** detail: 1 as CUPTI begins to see every launch, and 0 as it stops. */
struct wire_gpu_switch {
    struct wire_record head;
    int64_t time;
    int64_t cost; // of the probe's own thread in this burst, so far
};
