// Why threads were suspended: their time in libc's blocking calls, by what they waited for.
#pragma once

#include "base/bytes.h"
#include "base/table.h"
#include "trace/trace.h"

/** A row for each thread and reason. */
struct error *suspensions_table(const struct trace *trace, struct table **out);

/** A sentence on that table, which has a row at least. */
void suspensions_sum_up(const struct table *rows, struct buffer *out);
