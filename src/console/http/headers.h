// The headers of an exchange, for the event loop's thread.
#pragma once

#include "console/http/exchange.h"

/** Copies the method, the credentials and the client's address. False when out of memory. */
bool headers_read(struct exchange *exchange, const struct serve_options *options);

/** False for a request that another site's page made. */
bool headers_allow_origin(struct evhttp_request *http, const struct serve_options *options);

void headers_write(struct exchange *exchange);

/** The prefix keeps other hosts of the domain from setting it, but needs https. */
static inline const char *session_cookie_name(const struct exchange *exchange)
{
    return exchange->is_secure ? "__Host-gputap_session" : "gputap_session";
}
