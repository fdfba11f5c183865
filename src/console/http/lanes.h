// The worker threads. Each exchange gets exchange_work on one, then exchange_go_on on the loop.
#pragma once

#include "console/http/exchange.h"

extern const char *const lane_names[LANE_COUNT];

struct error *lanes_start(struct event_base *loop, struct console *console);

/** False if its lane is full. */
bool lanes_add(struct exchange *exchange);

/** For one that has been added before, which is never refused. Any thread may call it. */
void lanes_resume(struct exchange *exchange);
