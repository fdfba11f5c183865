// What a process's threads did: trees of Python calls and of operators, and the launches made under
// them. This is what ties a kernel to its operator and its Python stack.
#pragma once

#include "analysis/calls/layers.h"
#include "analysis/calls/roles.h"
#include "base/map.h"
#include "trace/cursor.h"

/**
 * All the spans that one thread reached by one path. Python calls and operators make separate
 * trees, since a range may begin in one function and end in another.
 */
struct call {
    uint32_t parent; // 0 for a root; smaller than the call's own id
    uint32_t track, symbol, site;
    uint32_t users_site; // the innermost site on the path that is in the user's own code
    uint32_t place;      // the innermost symbol on the path that has a file
    uint32_t holder;     // the innermost nn.Module call or range on the path
    uint32_t successor;  // the call that came after it most lately
    uint32_t next_in_bucket;
    uint8_t kind;
    uint8_t role;       // enum role
    uint8_t layer;      // enum layer
    bool is_recursive;  // a caller has the same symbol
    bool was_innermost; // when the recording began, and so is seen only in part
    bool evaluates_backward;
    uint64_t count;
    int64_t total, self;
};

/** Where in Python some work was asked for. For backward work, where its forward was. */
struct origin {
    uint32_t python; // the innermost call; its parents are the stack
    uint32_t site;   // the innermost line
};

struct launch {
    int64_t start, end;
    uint32_t track;
    uint32_t op; // the innermost operator or range
    struct origin origin;
};

struct thread_layers {
    uint32_t track;
    int64_t time[LAYER_COUNT];
};

struct calls {
    VECTOR(struct call) tree; // entry 0 is empty, and stands for none
    VECTOR(struct thread_layers) threads;
    struct map users_symbols; // those in the tree that are in the user's own code
    bool has_shapes;
};

struct call_walk;

/** Told of spans in order of time, with where they were called. False means out of memory. */
struct call_observer {
    void *context;
    bool (*api_call)(void *context, const struct event *call, const struct launch *launch);
    bool (*episode)(void *context, const struct event *span, enum role role,
                    const struct launch *place); // may be NULL
    /** Needed only by a walk that asks for allocations. */
    bool (*allocation)(void *context, const struct event *event, const struct launch *place);
    struct call_walk **walk; // if not NULL, is set for call_walk_graft
};

/**
 * For work that a graph replays: puts the stack at which it was captured below its launch, as calls
 * with a count of 0, and moves the launch's operator and origin there. False when out of memory.
 */
bool call_walk_graft(struct call_walk *walk, uint32_t stack, struct launch *launch);

/**
 * Fills zeroed `calls`. `kinds` is any of PYTHON_KINDS, OPERATOR_KINDS, API_KINDS and
 * allocations. Analyses share one such walk through activity_of.
 */
struct error *calls_walk(const struct trace *trace, uint32_t process, uint64_t kinds,
                         const struct call_observer *observer, struct calls *calls);

/** The origin's innermost line in the user's own code or, failing that, anywhere. A symbol. */
uint32_t calls_line_of(const struct calls *calls, const struct trace *trace, struct origin origin);

/** `SCOPED(calls) struct calls calls = {0};` */
void scoped_calls(struct calls *calls);
