// Turns the stacks that a probe took into a trace's, with names.
#pragma once

#include "process/stacks/merge.h"
#include "record/decode/feed.h"
#include "wire/native.h"

struct native_stacks;

/** NULL when out of memory. */
struct native_stacks *native_stacks_create(struct feed *feed);

/** Accepts NULL. */
void native_stacks_destroy(struct native_stacks *stacks);

struct named_stack {
    uint32_t stack; // native and Python frames in their true order; 0 if there are none
    uint32_t site;  // the symbol of the innermost Python line, or 0
};

/** Innermost first. */
struct named_stack native_stacks_write(struct trace_writer *writer,
                                       const struct thread_frame *frames, size_t count);

/** Cheap for a stack that it has seen before. */
struct named_stack native_stacks_name(struct native_stacks *stacks, struct wire_stack stack);
