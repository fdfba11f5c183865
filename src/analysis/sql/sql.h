// Read-only SQL over a trace. docs/reference/query.md describes the tables.
#pragma once

#include <stdatomic.h>

#include "base/table.h"
#include "trace/trace.h"

struct query;

/**
 * Prepares one statement. Setting *cancel, from any thread or a signal handler, makes query_next
 * fail soon. The caller owns *out.
 */
struct error *query_open(const struct trace *trace, const char *sql, const atomic_bool *cancel,
                         struct query **out);

/** For a server: bounds this query's values and joins, and SQLite's memory for all queries. */
void query_limit_memory(struct query *query);

/** The next `limit` rows; fewer only at the end. The caller frees *out before the query. */
struct error *query_next(struct query *query, size_t limit, struct table **out);

/** Accepts NULL. */
void query_close(struct query *query);
DEFINE_SCOPED(query, query_close)

/** Writes all tables, or their rows of one rank, to the empty file at `path`. */
struct error *sql_save(const struct trace *trace, int32_t rank, const char *path,
                       const char *shown_path);
