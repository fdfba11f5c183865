// Judging evidence. Like an analysis, it is a function from a trace to a table.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

/** Whether the trace holds a diagnosis's evidence. Reads no events. */
bool diagnosis_has_evidence(const struct trace *trace);

/** Whether it holds evidence, and no recording beside it. */
static inline bool diagnosis_is_only_evidence(const struct trace *trace)
{
    return !trace->sources.count && diagnosis_has_evidence(trace);
}

/** One row, which holds the verdict and the other tables; see docs/reference/diagnose.md. */
struct error *diagnosis_table(const struct trace *trace, struct table **out);
