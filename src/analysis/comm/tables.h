// docs/reference/network.md defines the columns.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct error *collectives_table(const struct trace *trace, struct table **out);
struct error *collective_ranks_table(const struct trace *trace, struct table **out);
struct error *collective_calls_table(const struct trace *trace, struct table **out);
