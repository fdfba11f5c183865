// Running every rule over a trace.
#pragma once

#include "analysis/rules/rule.h"
#include "trace/memo.h"

/** In the order in which they claim time, the most specific first. Ends with NULL. */
extern const struct rule *const rules[];

/** Fills `inquiry`, which has its trace and is otherwise zeroed. */
struct error *inquiry_run(struct inquiry *inquiry);

void scoped_inquiry(struct inquiry *inquiry);

/** Writes or reads the memo's process as a subject, with its findings, which are those from
 * `first`. */
struct error *inquiry_memo(struct inquiry *inquiry, size_t first, struct memo *memo);
