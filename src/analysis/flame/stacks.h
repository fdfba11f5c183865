// A trace's time by call stack: what flame graphs are drawn from.
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "trace/trace.h"

struct lane;
struct scope;

enum measure {
    MEASURE_CPU,
    MEASURE_GPU,
};

struct stack_node {
    uint32_t parent; // 0 for the root of a rank or lane, which is no frame
    uint32_t symbol;
    int32_t rank;
    uint8_t kind;            // enum event_kind
    const struct lane *lane; // NULL without a scope
    int64_t time[2];         // its own, by enum measure
};

struct stacks {
    VECTOR(struct stack_node) nodes; // entry 0 is empty
    struct map node_by_path;
    size_t rank_count;
    uint64_t samples; // of a store
};

/** Adds to stacks that start zeroed. `rank` may be UNKNOWN, for all. */
struct error *stacks_add(const struct trace *trace, int32_t rank, enum measure measure,
                         struct stacks *stacks);

/** Likewise: the CPU's time within the scope, or the GPU work that was launched in it. */
struct error *stacks_add_scope(const struct scope *scope, enum measure measure,
                               struct stacks *stacks);

/** The child of `parent`, added if need be. 0 when out of memory. */
uint32_t stacks_find_node(struct stacks *stacks, uint32_t parent, uint32_t symbol, uint8_t kind);
void stacks_add_time(struct stacks *stacks, uint32_t node, enum measure measure, int64_t time);

static inline const char *stack_frame_name(const struct symbol *symbol)
{
    return *symbol->name ? symbol->name : "(unnamed)";
}

/** "forward (model.py:12)", without a semicolon. */
void print_folded_frame(struct buffer *out, const struct symbol *symbol);

void scoped_stacks(struct stacks *stacks);
