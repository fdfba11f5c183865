// Where long polls wait, without a thread. See call_park and calls_wake.
#pragma once

#include "console/http/exchange.h"

/** Before each run of a handler. */
void parking_prepare(struct exchange *exchange);

/** Takes it over, and gives it to its lane once it is woken, which may be at once. */
void parking_enter(struct exchange *exchange);

/** Takes it back; false if it is not parked. */
bool parking_leave(struct exchange *exchange);

void parking_wake_all(void);
