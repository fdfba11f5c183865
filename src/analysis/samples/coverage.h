// When `watch` was looking at a process, and what its GPU samples therefore stand for.
#pragma once

#include "analysis/spans.h"
#include "trace/store/store.h"
#include "trace/trace.h"

#define GPU_ESTIMATE_NOTE "GPU times are estimates, scaled up from the time that was observed"

/** Whether the trace is a store, or was saved from one. */
bool trace_is_history(const struct trace *trace);

/** The time that one burst of GPU samples stands for: half-way to its neighbours. */
struct territory {
    int64_t start, end;
    int64_t observed; // of that time
};

/** All within the trace's part. A zeroed one is empty. */
struct coverage {
    struct spans observed[STORE_SOURCE_COUNT];
    struct spans watched; // by any source
    VECTOR(struct territory) territories;
};

struct error *coverage_read(const struct trace *trace, uint32_t process, struct coverage *coverage);

/** What the weight of a GPU sample of that time is multiplied by. */
double coverage_gpu_scale(const struct coverage *coverage, int64_t time);

/** Lengths of time, in which several processes at once count once. */
struct covered_time {
    int64_t observed, watched;
    int64_t represented; // what the samples stand for, once scaled
};

/** Of all processes of that rank, which may be UNKNOWN. */
struct error *coverage_of_trace(const struct trace *trace, int32_t rank, enum store_source source,
                                struct covered_time *out);

/** The time that the source's samples stand for. */
int64_t coverage_represented(const struct coverage *coverage, enum store_source source);

void scoped_coverage(struct coverage *coverage);
