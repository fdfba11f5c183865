// Answers that are kept in a trace's file, by request. Only this build of the analyses finds them.
#pragma once

#include "base/bytes.h"
#include "trace/trace.h"

/** `json` is a table, or a table's one row. A very large one is passed over. */
struct error *stored_put(const struct trace *trace, const char *key, const struct buffer *json);

bool stored_has(const struct trace *trace, const char *key);

/** Appends the answer. False if there is none, or if the file holds something else in its place. */
bool stored_get(const struct trace *trace, const char *key, struct buffer *out);

/** Stands for the code of the analyses: what another build stored is not found. */
uint64_t stored_build(void);
