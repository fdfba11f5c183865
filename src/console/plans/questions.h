// What the server and an agent agree on for a `history` task. Its spec is {target}, a route with
// its query, and its answer is put, compressed by zstd, to agent/history/ID?status=STATUS.
#pragma once

#include "server/routes.h"

#define QUESTION_PATIENCE_S 30
#define QUESTION_MOST_BYTES 16384
#define ANSWER_MOST_BYTES (32 << 20) // before it is compressed

/** As route_find, but for SQL: an agent runs nothing that it is sent. */
static inline struct error *question_route(const struct request *request, const struct route **out)
{
    struct error *error = route_find(request, out);
    if (!error && (*out)->class == ROUTE_QUERY)
        return error_new(ERROR_USAGE, "a node runs no SQL that it is sent; make a profile and "
                                      "query its record, or run 'gputap query' on the node");
    if (!error && strlen(request->key) >= QUESTION_MOST_BYTES)
        return error_new(ERROR_USAGE, "the request is over %d bytes; shorten it",
                         QUESTION_MOST_BYTES);
    return error;
}
