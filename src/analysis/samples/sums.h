// The samples of a store, added up by stack. This is where GPU samples become estimates.
#pragma once

#include "analysis/flame/stacks.h"
#include "analysis/rounding.h"
#include "analysis/samples/coverage.h"

struct stack_sum {
    uint32_t stack;
    uint64_t samples;
    double time; // on a GPU, scaled to the time that was not observed
};

/** A zeroed one is empty. */
struct sample_sums {
    VECTOR(struct stack_sum) list;
    struct map by_stack; // -> 1 + index in the list
    uint64_t samples;
    double time;
};

/** Adds one sample. False when out of memory. */
bool sample_sums_count(struct sample_sums *sums, uint32_t stack, double time);

/** Adds those of one process. */
struct error *sample_sums_add(const struct trace *trace, uint32_t process, enum measure measure,
                              struct sample_sums *sums);

/** Adds those of all processes of that rank, which may be UNKNOWN. */
struct error *sample_sums_add_rank(const struct trace *trace, int32_t rank, enum measure measure,
                                   struct sample_sums *sums);

/** The kind of work that the innermost frame of a GPU sample names. */
enum event_kind sampled_work_kind(const struct symbol *symbol);

static inline enum store_source source_of_measure(enum measure measure)
{
    return measure == MEASURE_GPU ? STORE_GPU : STORE_CPU;
}

static inline void scoped_sample_sums(struct sample_sums *sums)
{
    vector_free(&sums->list);
    map_free(&sums->by_stack);
}
