// One request to the console's API, as its handler sees it. Handlers run on worker threads and may
// block. Their errors become statuses: USAGE and FORMAT 400, PERMISSION 403, NOT_FOUND 404,
// UNSUPPORTED 409 (not in this state), BUSY 503, and the rest 500.
#pragma once

#include "console/console.h"
#include "server/request.h"

enum role_of_token {
    TOKEN_VIEWER, // each of these three may do what the ones before it may
    TOKEN_OPERATOR,
    TOKEN_ADMIN,
    TOKEN_JOIN,
    TOKEN_AGENT,
};

/** As the API spells them, then NULL. */
extern const char *const role_names[];

struct caller {
    const char *name; // its token's: the author of what it does
    enum role_of_token role;
    const json_t *namespaces; // an array, or NULL for all
    const char *node;         // of an agent
};

/** A NULL namespace is the host's own, which only a caller without limits may see. */
bool caller_may_see(const struct caller *caller, const char *namespace);

struct call {
    struct console *console;
    struct db *db;
    struct caller caller;
    const char *ids[2];          // what the path has for its {...}, unescaped
    const char *rest;            // for a path that ends in {route...}: that, and the raw query
    const struct request *query; // its parameters
    json_t *body;                // an object, with BODY_JSON; an empty one if there was none
    const char *bytes;           // the body as it came, with a NUL after it
    size_t size;
    char subject[128]; // for the audit log, if the path does not name it
    struct reply *reply;
};

// A handler that gives no answer answers 204.

/** Takes over the value. NULL is an error for want of memory. */
struct error *call_answer(struct call *call, int status, json_t *value);

struct error *call_answer_bytes(struct call *call, int status, const char *type, const void *data,
                                size_t size);

/** A download of any size. `next` runs on workers as the client reads; nothing appended ends it. */
struct download {
    const char *name;
    uint64_t size;
    struct error *(*next)(struct console *console, void *state, struct buffer *out);
    void (*end)(void *state);
    void *state;
};

struct error *call_answer_download(struct call *call, const struct download *download);

/**
 * For long polls. The call holds no thread until calls_wake(key) on this replica, or until
 * `patience` after it first came; then its handler runs again. A wake that came since the handler
 * began is not lost. False, with nothing done, once that time is over.
 */
bool call_park(struct call *call, const char *key, int64_t patience);

/** Any thread may call it. */
void calls_wake(const char *key);

enum body_kind {
    BODY_NONE,
    BODY_JSON,  // up to 1 MiB
    BODY_BYTES, // up to PART_SIZE
};

struct endpoint {
    const char *method;
    const char *path; // under /api/v1/, such as "records/{id}/trace/{route...}"
    enum role_of_token role;
    struct error *(*handle)(struct call *call);
    enum body_kind body;
    const char *action; // for the audit log; NULL to leave it out
    bool is_slow;       // may take seconds, so it has workers of its own
};
