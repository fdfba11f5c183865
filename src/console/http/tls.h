// The server's side of TLS, for the event loop's thread.
#pragma once

#include <event2/bufferevent.h>

#include "console/console.h"

struct error *tls_open(struct console *console, const char *certificate_file, const char *key_file);

/** For a new connection, with the files' latest valid contents. NULL when out of memory. */
struct bufferevent *tls_accept(struct event_base *loop);
