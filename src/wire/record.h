// The head of every record in a block. The other headers here hold each source's records.
#pragma once

#include <stdint.h>

enum wire_type {
    WIRE_GAP = 1,

    WIRE_PYTHON_FIRST = 16,
    WIRE_TORCH_FIRST = 32,
    WIRE_STEP_FIRST = 48,
    WIRE_GPU_FIRST = 64,
    WIRE_MEMORY_FIRST = 80,
    WIRE_SNAPSHOT_FIRST = 96,
    WIRE_NVTX_FIRST = 112,
    WIRE_COMM_FIRST = 128,
    WIRE_OSRT_FIRST = 144,
    WIRE_HEAP_FIRST = 160,
};

#define WIRE_TYPES_PER_SOURCE 16

struct wire_record {
    uint8_t type;
    uint8_t detail; // the type says what this is
    uint16_t size;  // of the whole record, a multiple of 8
    uint32_t id;    // usually a dictionary id
};

/** Follows the records that a stream dropped. detail: enum wire_source; id: how many. */
struct wire_gap {
    struct wire_record head;
    int64_t start, end;
};
