// What an EVENT_ALLOCATION says in its arguments, which are spelled as in Kineto's [memory] events.
// docs/internals/format.md has the conventions.
#pragma once

#include "trace/trace.h"
#include "trace/writer.h"

#define ALLOCATION_NAME "[memory]" // of torch's
#define MAX_ALLOCATION_DEVICE 32767

/** Each keeps its own books of a device, and the books overlap. */
enum allocator {
    ALLOCATOR_TORCH,
    ALLOCATOR_DRIVER, // cudaMalloc and its kin, also on torch's behalf
    ALLOCATOR_POOLS,  // CUDA's memory pools
    ALLOCATOR_SYSTEM, // readings alone: the process's resident memory, or all that a GPU holds
    ALLOCATOR_COUNT,
};

struct allocation_facts {
    enum allocator allocator;
    int32_t device;              // UNKNOWN for the host
    int64_t allocated, reserved; // the totals after the event; either may be UNKNOWN
};

struct allocation_facts allocation_facts_of(const struct trace *trace, const struct event *event);

/** Sets the event's kind, symbol and arguments. */
void allocation_describe(struct trace_writer *writer, struct allocation_facts facts,
                         struct event *event);

/** Whether the event only states totals. */
static inline bool allocation_is_reading(const struct event *event)
{
    return !event->value && !event->link;
}
