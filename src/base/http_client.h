// Asking an HTTP server. Certificates are always verified, and no redirect is followed.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/** Keeps its connections open. One thread at a time. */
struct http_client;

struct http_request {
    const char *method;         // NULL for GET
    const char *url;            // escaped already
    const char *const *headers; // "Name: value", ending with NULL; may be NULL
    const char *bearer;         // a token; may be NULL, as may the files
    const char *ca_file, *certificate_file, *key_file;
    bool is_direct; // whatever http_proxy says
    const void *body;
    size_t size;
    int64_t patience;                 // for the next byte; 0 for 30 s
    size_t most_bytes;                // of the answer; 0 for 64 MiB
    const _Atomic bool *is_cancelled; // may be NULL
    /** If set, takes the body of a 2xx answer piece by piece, without limit. False gives up. */
    bool (*take)(void *context, const void *data, size_t size);
    void *context;
};

struct http_answer {
    long status;
    struct buffer body;
};

static inline void scoped_http_answer(struct http_answer *answer)
{
    buffer_free(&answer->body);
}

struct error *http_client_open(struct http_client **out);

/** Accepts NULL. */
void http_client_close(struct http_client *client);
DEFINE_SCOPED(http_client, http_client_close)

/** Any status is an answer. An error names the server, and holds no secret. */
struct error *http_ask(struct http_client *client, const struct http_request *request,
                       struct http_answer *answer);

/** Appends the text as one part of a URL's path or query. */
void http_escape(struct buffer *url, const char *text);
