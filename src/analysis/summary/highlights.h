// A sentence for each further source that was recorded, which sums up its report.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct error *highlights_table(const struct trace *trace, struct table **out);
