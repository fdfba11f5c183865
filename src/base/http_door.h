// A small HTTP server's connections, and what its clients may cost. By itself libevent limits
// neither their number nor what it reads from one that takes no answers.
#pragma once

#include <event2/http.h>

#include "base/error.h"

struct http_limits {
    size_t header_bytes, body_bytes;
    size_t connections; // beyond them, the oldest is closed
    int idle_seconds;
};

struct http_door;

/** Takes over the listener. The caller gives http_door_server its callbacks. */
struct error *http_door_open(struct event_base *loop, int listener, struct http_limits limits,
                             struct http_door **out);

struct evhttp *http_door_server(const struct http_door *door);

/** Once the loop has ended, and before it is freed. Accepts NULL. */
void http_door_close(struct http_door *door);
DEFINE_SCOPED(http_door, http_door_close)

/**
 * NULL if it has ended. libevent 2.1 shows a new connection in no other way, and only in the turn
 * of the loop after the one that made its stream.
 */
struct evhttp_connection *http_connection_of(struct bufferevent *stream);
