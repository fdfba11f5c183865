// A request, from its arrival to the end of its answer. It belongs to the event loop, except while
// a lane or the parking has it. Workers never touch libevent's objects, which may vanish.
#pragma once

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <sys/queue.h>

#include "console/access/identity.h"
#include "console/http/router.h"
#include "console/http/serve.h"

#define JSON_TYPE "application/json"

enum {
    STATUS_CREATED = 201,
    STATUS_SEE_OTHER = 303,
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
    STATUS_CONFLICT = 409,
    STATUS_TOO_MANY = 429,
};

/** So that neither a fleet nor a long analysis keeps people waiting. */
enum worker_lane {
    LANE_PEOPLE,
    LANE_PEOPLE_SLOW,
    LANE_AGENTS,
    LANE_AGENTS_SLOW,
    LANE_COUNT,
};

struct reply {
    int status; // 0 until there is an answer
    char type[128];
    struct buffer body;       // or a download's next piece
    struct evkeyvalq headers; // in addition to the usual ones, or in their place
    struct download download; // if it has `next`
    uint64_t sent;            // of that
    bool has_begun, has_failed;
};

struct parking_place {
    char *key; // set while its handler wants it parked
    int64_t until;
    uint64_t wakes_seen;
    bool is_parked;
};

struct exchange {
    struct call call; // first, for exchange_of
    TAILQ_ENTRY(exchange) link;
    enum worker_lane lane;
    int64_t came;
    size_t request_size;

    const char *method;
    char *target, *bearer, *session, *csrf_token; // the last three may be NULL
    char client[48];                              // its address, as far as we know it
    char address[112];                            // that, and the proxy's
    bool is_secure;                               // browsers reach us by https
    struct evbuffer *input;
    struct request *query;
    struct match match;

    struct identity identity;
    char audit_id[ID_SIZE];
    struct parking_place parking;
    struct reply reply;

    // Only for the event loop. The first two are NULL once the client is gone.
    struct evhttp_request *http;
    struct connection *connection;
    struct event *hangup, *alarm;
    bool was_parked;
    bool is_sending; // a piece of its download
};

static inline struct exchange *exchange_of(struct call *call)
{
    return (struct exchange *)call;
}

void exchanges_serve(struct evhttp *http, struct console *console,
                     const struct serve_options *options);

size_t exchanges_under_way(void);

/** On a worker: runs its handler, or reads the next piece of its download. */
void exchange_work(struct exchange *exchange, struct db *db);

/** On the event loop, after that. */
void exchange_go_on(struct exchange *exchange);

/** Answers with an error, in place of any other answer. */
PRINTF_LIKE(3) void exchange_refuse(struct exchange *exchange, int status, const char *format, ...);

void reply_clear(struct reply *reply);
