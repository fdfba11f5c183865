// Where a process's threads were during some stretches of time.
#pragma once

#include "analysis/spans.h"
#include "trace/trace.h"

/** Some time of one or two threads. */
struct scene {
    uint32_t tracks[2]; // the same twice for one thread
    struct spans when;
};

struct hotspot {
    uint32_t line;  // the user's innermost line or, failing that, a library's function; a symbol
    uint32_t call;  // the innermost call that took most of it; a symbol
    uint32_t range; // the innermost; a symbol
    bool is_users, is_api_call;
    int64_t time; // spent there; 0 if no event was found
};

/** The place that took longest. */
struct error *hotspot_find(const struct trace *trace, const struct scene *scene,
                           struct hotspot *out);
