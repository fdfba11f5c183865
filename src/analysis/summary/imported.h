// Tables of what only imported traces have. docs/reference/import-export.md defines the columns.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct error *repairs_table(const struct trace *trace, struct table **out);
struct error *categories_table(const struct trace *trace, struct table **out);

/** The ranges that another profiler drew on a GPU's streams, in order. */
struct error *gpu_ranges_table(const struct trace *trace, struct table **out);
