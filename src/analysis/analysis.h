// An analysis is a function from a trace to a table, which the caller owns.
// docs/reference/reports.md defines the columns.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct error *kernels_table(const struct trace *trace, struct table **out);
struct error *classes_table(const struct trace *trace, struct table **out);
struct error *launches_table(const struct trace *trace, struct table **out);
struct error *copies_table(const struct trace *trace, struct table **out);
struct error *api_table(const struct trace *trace, struct table **out);
struct error *os_calls_table(const struct trace *trace, struct table **out);
struct error *gpu_listing_table(const struct trace *trace, struct table **out);
struct error *api_listing_table(const struct trace *trace, struct table **out);

/** Like kernels_table, with the copies and sets. */
struct error *gpu_work_table(const struct trace *trace, struct table **out);

struct error *ops_table(const struct trace *trace, struct table **out);
struct error *shapes_table(const struct trace *trace, struct table **out);
struct error *flops_table(const struct trace *trace, struct table **out);
struct error *ranges_table(const struct trace *trace, struct table **out);
struct error *range_kernels_table(const struct trace *trace, struct table **out);
struct error *modules_table(const struct trace *trace, struct table **out);
struct error *lines_table(const struct trace *trace, struct table **out);
struct error *python_table(const struct trace *trace, struct table **out);
struct error *steps_table(const struct trace *trace, struct table **out);

/** Like python_table, less the waits of threads other than those that drive the job. */
struct error *working_python_table(const struct trace *trace, struct table **out);

struct error *processes_table(const struct trace *trace, struct table **out);
struct error *devices_table(const struct trace *trace, struct table **out);
struct error *sources_table(const struct trace *trace, struct table **out);
struct error *idle_table(const struct trace *trace, struct table **out);
struct error *cpu_table(const struct trace *trace, struct table **out);
struct error *ranks_table(const struct trace *trace, struct table **out);
struct error *ranks_table_from(const struct table *processes, const struct table *devices,
                               struct table **out);

#define DEVICE_HEADINGS "Rank,PID,GPU,Name,Used,Compute,Comm,Overlap,Memory,Idle"

#define LOAD_HEADINGS                                                                              \
    "PID,Rank,Watched,CPU seen,Cores,GPU seen,GPU (estimate),Steps,Median,99%,Slowest"

/** One row, which holds the tables of processes, devices, sources and the rest. */
struct error *summary_table(const struct trace *trace, struct table **out);

/** An analysis that users ask for by name. */
struct report {
    const char *name;
    const char *aliases; // parted by spaces
    const char *source;  // that its rows come from
    struct error *(*run)(const struct trace *trace, struct table **out);
    const char *headings; // of the columns that fit a screen, for render_view
};

/** Ends with a NULL name. */
extern const struct report reports[];

/** NULL if there is none. */
const struct report *report_find(const char *name);
