// An analysis is a function from a trace to a table, which the caller owns.
// docs/reports.md defines the columns.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct error *kernels_table(const struct trace *trace, struct table **out);
struct error *ops_table(const struct trace *trace, struct table **out);
struct error *python_table(const struct trace *trace, struct table **out);
struct error *steps_table(const struct trace *trace, struct table **out);

/** Like python_table, less the waits of threads other than those that drive the job. */
struct error *working_python_table(const struct trace *trace, struct table **out);

struct error *processes_table(const struct trace *trace, struct table **out);
struct error *devices_table(const struct trace *trace, struct table **out);
struct error *sources_table(const struct trace *trace, struct table **out);

/** One row, which holds the tables of processes, devices and sources. */
struct error *summary_table(const struct trace *trace, struct table **out);

/** An analysis that users ask for by name. */
struct report {
    const char *name;
    const char *source; // that its rows come from
    struct error *(*run)(const struct trace *trace, struct table **out);
};

/** Ends with a NULL name. */
extern const struct report reports[];

/** NULL if there is none. */
const struct report *report_find(const char *name);
