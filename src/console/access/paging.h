// Lists that come newest first, by ?limit= and ?before=ID.
#pragma once

#include "console/http/call.h"

struct paging {
    int64_t limit;
    const char *before;
};

static inline struct error *paging_read(const struct call *call, struct paging *out)
{
    // Ids are hex, and collations agree on letters as they do not on punctuation.
    *out = (struct paging){100, request_text(call->query, "before") ?: "z"};
    return request_integer(call->query, "limit", 1, 1000, &out->limit);
}
