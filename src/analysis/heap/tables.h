// The reports of the sources `heap` and `host_memory`. docs/reference/memory.md has their columns.
#pragma once

#include "analysis/cells.h"

struct error *heap_table(const struct trace *trace, struct table **out);
struct error *host_memory_table(const struct trace *trace, struct table **out);
struct error *host_memory_series_table(const struct trace *trace, struct table **out);

// Every table begins with these.
// clang-format off
#define HOST_OWNER_COLUMNS {"process", NULL}, {"rank", "Rank"}, {"pid", "PID"}, {NULL, "Host"}
// clang-format on
#define HOST_OWNER_CELLS(trace, process)                                                           \
    cell_id(process), cell_id((trace)->processes.items[process].rank),                             \
        cell_id((trace)->processes.items[process].pid), cell_host_if_several(trace, process)

#define HEAP_HEADINGS "Rank,PID,Host,At peak,At end,Blocks at end,Allocated,Blocks,Estimate,Where"
