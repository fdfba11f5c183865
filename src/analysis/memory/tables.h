// The reports of the `memory` source. docs/reference/memory.md defines their columns.
#pragma once

#include <string.h>

#include "analysis/cells.h"
#include "base/table.h"
#include "trace/trace.h"

struct error *memory_table(const struct trace *trace, struct table **out);
struct error *memory_holders_table(const struct trace *trace, struct table **out);
struct error *memory_steps_table(const struct trace *trace, struct table **out);
struct error *memory_series_table(const struct trace *trace, struct table **out);

/** Snapshot files name no process, so people tell several apart by name. */
static inline struct cell cell_file(const struct trace *trace, uint32_t process)
{
    const struct trace_process *owner = &trace->processes.items[process];
    return cell_if(owner->pid == UNKNOWN && trace->processes.count > 1,
                   cell_text(basename(owner->command)));
}

// Every table begins with these.
// clang-format off
#define MEMORY_OWNER_COLUMNS \
    {"process", NULL}, {"rank", "Rank"}, {"pid", "PID"}, {"file", "File"}, {"device", NULL}, \
    {"name", "Device"}
// clang-format on
#define MEMORY_OWNER_CELLS(trace, process, device)                                                 \
    cell_id(process), cell_id((trace)->processes.items[process].rank),                             \
        cell_id((trace)->processes.items[process].pid), cell_file(trace, process),                 \
        cell_id(device), cell_text(device_name_of(device).text)
