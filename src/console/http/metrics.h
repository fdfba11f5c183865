// /metrics: this replica's traffic, and what the areas add.
#pragma once

#include "console/http/exchange.h"

extern struct http_counts {
    _Atomic uint64_t connections, parked, waiting[LANE_COUNT];
    _Atomic uint64_t dropped, failed_chores;
} http_counts;

/** Its answer begins. */
void metrics_count(const struct exchange *exchange);

struct error *handle_metrics(struct call *call);
