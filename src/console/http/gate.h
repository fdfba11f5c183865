// Who asks, and whether they may.
#pragma once

#include "console/http/exchange.h"

/** Sets the caller from its token or session, or else answers with a refusal. */
struct error *gate_identify(struct exchange *exchange);

/** Checks the caller's role, and a browser's CSRF token. */
struct error *gate_authorize(const struct exchange *exchange);
