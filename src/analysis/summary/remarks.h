// Sentences that sum up the tables of a summary. Each appends nothing if it has nothing to say.
#pragma once

#include "base/bytes.h"
#include "base/table.h"

void remark_on_slowdown(const struct table *summary, struct buffer *out);
void remark_on_engine(const struct table *summary, struct buffer *out);
void remark_on_steps(const struct table *summary, struct buffer *out);
void remark_on_cpu(const struct table *summary, struct buffer *out);
void remark_on_idle(const struct table *summary, struct buffer *out);
void remark_on_tensor_cores(const struct table *summary, struct buffer *out);
void remark_on_skew(const struct table *summary, struct buffer *out);
void remark_on_ranks(const struct table *summary, struct buffer *out);
