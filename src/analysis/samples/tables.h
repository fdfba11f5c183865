// What the reports give for a store, from its samples. docs/reference/history.md has the columns.
#pragma once

#include "analysis/samples/functions.h"
#include "base/table.h"

/** All processes together. A zeroed one is empty. */
struct sampled_profile {
    struct sample_sums sums[2];     // by enum measure
    struct function_list functions; // whose sides are the measures
};

/** A row for each process: how much was observed, its load and its steps. Fills profile->sums. */
struct error *load_table_into(const struct trace *trace, struct sampled_profile *profile,
                              struct table **out);

/** Fills profile->functions from the sums. */
struct error *profile_list_functions(const struct trace *trace, struct sampled_profile *profile);

struct error *profile_python_table(const struct sampled_profile *profile, struct table **out);
struct error *profile_native_table(const struct sampled_profile *profile, struct table **out);
struct error *profile_kernels_table(const struct sampled_profile *profile, struct table **out);

void scoped_sampled_profile(struct sampled_profile *profile);

// Also of a capture's samples.
struct error *sampled_python_table(const struct trace *trace, struct table **out);
struct error *sampled_native_table(const struct trace *trace, struct table **out);

/** Whether all that the trace knows of Python's functions comes from samples. */
bool python_is_sampled(const struct trace *trace);

// These have no rows for a trace that is not from a store.
struct error *load_table(const struct trace *trace, struct table **out);
struct error *sampled_kernels_table(const struct trace *trace, struct table **out);

/** One of the trace's times as an instant, for JSON; null unless the trace is from a store. */
struct cell cell_instant(const struct trace *trace, int64_t time);

/** The same for people, in `scratch`. */
struct cell cell_clock(const struct trace *trace, int64_t time, struct buffer *scratch);
