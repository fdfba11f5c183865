// The thread that takes finished results from the spool to the server.
#pragma once

#include "agent/state.h"

struct error *courier_start(struct agent *agent);

/** There is a new result, or the server is back. */
void courier_call(struct courier *courier);

/** Gives the last results a few seconds, then frees it. Accepts NULL. */
void courier_stop(struct courier *courier);
