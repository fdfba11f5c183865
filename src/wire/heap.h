// Blocks of malloc and new. Only a block whose allocation was recorded has its free recorded.
#pragma once

#include "wire/native.h"
#include "wire/record.h"

enum {
    WIRE_HEAP_ALLOCATION = WIRE_HEAP_FIRST,
    WIRE_HEAP_FREE,
};

/** No sampled block stands for more bytes, so blocks of half this size are never sampled. */
#define WIRE_HEAP_MOST_SAMPLED_BYTES (256 << 10)
#define WIRE_HEAP_MOST_SHIFT 14

/** detail: the block was sampled, and stands for 2 to that power. */
struct wire_heap {
    struct wire_record head;
    int64_t time;
    uint64_t number; // which its allocation and its free share
    uint64_t size;
    struct wire_stack stack; // of the allocation
};
