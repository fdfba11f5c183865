// From a request's method and target to its endpoint.
#pragma once

#include "console/http/call.h"

#define API_PREFIX "/api/v1/"

struct match {
    const struct endpoint *endpoint; // NULL if there is none
    char allowed[64];                // the path's methods, as for an Allow header
    char *ids[2];
    const char *rest; // points into the target
};

/** `target` is a path with its query. A path whose {...} is not text matches nothing. */
void router_match(const char *method, const char *target, struct match *out);

void match_free(struct match *match);
