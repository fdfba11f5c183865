// No time is blamed twice: a process's lost time is a few pools of instants, and a rule's claim
// takes its instants out of the pool.
#pragma once

#include "analysis/activity.h"
#include "analysis/spans.h"

/** Something that may have cost time. */
struct suspect {
    struct span span;
    int64_t limit; // the most that it can have cost
    struct origin origin;
    uint32_t op;    // the operator or range around it; a call
    uint32_t name;  // a symbol
    uint32_t bytes; // of a copy; 0 if unknown
};

struct suspects {
    VECTOR(struct suspect) list; // by start
};

/** What some suspects did cost. Zeroed, it is empty. */
struct claim {
    struct spans taken;
    int64_t total;
    uint64_t count; // of the suspects that cost anything
    struct suspect worst;
    int64_t worst_cost;
    struct span worst_span;    // from its start through the longest stretch that it cost
    struct map cost_by_origin; // the pair of an origin or, without Python, an operator or a name
    struct suspect usual;      // one from the origin that cost most
    int64_t usual_cost;
    int64_t tiny_cost;     // of copies so small that their length is all waiting
    uint32_t largest_tiny; // bytes
};

/** Moves the instants of `pool` that the suspects cover, up to the limit of each, to the claim. */
void claim_from(struct spans *pool, const struct suspects *suspects, struct claim *claim);

static inline struct suspect suspect_of_episode(const struct episode *episode)
{
    return (struct suspect){{episode->start, episode->end},
                            episode->end - episode->start,
                            episode->origin,
                            episode->op,
                            episode->symbol,
                            0};
}

static inline struct suspect suspect_of_work(const struct gpu_work *work, struct span span)
{
    return (struct suspect){span,         span_length(span), work->launch.origin, work->launch.op,
                            work->symbol, work->bytes};
}

static inline void scoped_claim(struct claim *claim)
{
    scoped_spans(&claim->taken);
    map_free(&claim->cost_by_origin);
}

static inline void scoped_suspects(struct suspects *suspects)
{
    vector_free(&suspects->list);
}
