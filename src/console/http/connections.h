// Bounds what clients can hold: connections, time, and memory for bodies. evhttp reads a whole
// request before it shows any of it, so this watches the bytes. For the event loop's thread.
#pragma once

#include <event2/http.h>

#include "console/http/serve.h"

struct connection;

void connections_watch(struct evhttp *http, const struct serve_options *options);

/**
 * Its request has come, and the client now waits for us. `gone` is called if the connection closes
 * before connection_finish. NULL if the connection is not watched, and so must not be served.
 */
struct connection *connection_begin(struct evhttp_request *http, void (*gone)(void *owner),
                                    void *owner);

/** Of the request that began last, on the wire. */
size_t connection_request_size(const struct connection *connection);

/** It has shown a valid token, so it no longer gives way to others. */
void connection_trust(struct connection *connection);

/** The client has a limited time to take this many bytes; with 0, it waits for us again. */
void connection_send(struct connection *connection, size_t size);

/** Call it before the last of the answer is handed to evhttp. */
void connection_finish(struct connection *connection, struct evhttp_request *http, size_t size);

/** Frees its request, too. */
void connection_close(struct connection *connection);

/** Whether no request of a trusted client is arriving, and no answer is leaving. */
bool connections_are_idle(void);
