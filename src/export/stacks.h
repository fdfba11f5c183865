// A trace's time by call stack: what flame graphs are drawn from.
#pragma once

#include "base/map.h"
#include "export/export.h"

struct stack_node {
    uint32_t parent; // 0 for the root of a rank, which is no frame
    uint32_t symbol;
    int32_t rank;
    int64_t time[2]; // its own, by enum measure
};

struct stacks {
    VECTOR(struct stack_node) nodes; // entry 0 is empty
    struct map node_by_path;
    size_t rank_count;
};

/** Adds to stacks that start zeroed. */
struct error *stacks_add(const struct trace *trace, struct export_request request,
                         enum measure measure, struct stacks *stacks);

static inline const char *stack_frame_name(const struct symbol *symbol)
{
    return *symbol->name ? symbol->name : "(unnamed)";
}

void scoped_stacks(struct stacks *stacks);
