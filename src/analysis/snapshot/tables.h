// The reports of a snapshot. docs/reference/memory.md defines the columns.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct error *fragmentation_table(const struct trace *trace, struct table **out);
struct error *segments_table(const struct trace *trace, struct table **out);
struct error *blocks_table(const struct trace *trace, struct table **out);
struct error *block_stacks_table(const struct trace *trace, struct table **out);
