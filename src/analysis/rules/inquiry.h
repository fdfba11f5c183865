// Running every rule over a trace.
#pragma once

#include "analysis/rules/rule.h"

/** In the order in which they claim time, the most specific first. Ends with NULL. */
extern const struct rule *const rules[];

/** Fills `inquiry`, which has its trace and is otherwise zeroed. */
struct error *inquiry_run(struct inquiry *inquiry);

void scoped_inquiry(struct inquiry *inquiry);
