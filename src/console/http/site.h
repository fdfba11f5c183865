// What lies outside the API: the page, signing in, /healthz and /metrics.
#pragma once

#include "console/http/call.h"

/** Their paths are whole. */
extern const struct endpoint site_endpoints[];

/** Whether its handler runs without a token. */
bool site_is_open(const struct endpoint *endpoint);
