// The console over HTTP. A process serves once.
#pragma once

#include "base/address.h"
#include "console/console.h"

struct serve_options {
    struct address address;
    const char *certificate_file, *key_file; // both or neither
    const char *proxy_origin;                // what browsers ask for; NULL without a proxy
    size_t most_connections;
    size_t rate;             // of requests per second and token
    int64_t request_timeout; // for a request to arrive, and for PART_SIZE of an answer to leave
};

/** Listens, but answers nobody yet. Both arguments must last as long as the process. */
struct error *serve_open(struct console *console, struct serve_options *options);

const char *serve_url(void);

/** Starts the threads. The stores must be ready. */
struct error *serve_start(void);

/** Serves until SIGINT or SIGTERM, and then finishes what is under way. */
void serve_run(void);
