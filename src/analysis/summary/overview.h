// The tables that both the report's screen and the page's first view show.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

/** Starts zeroed. */
struct overview {
    struct table *summary, *kernels, *ops;
};

/** Makes the tables that it lacks. */
struct error *overview_fill(const struct trace *trace, struct overview *overview);

void scoped_overview(struct overview *overview);
