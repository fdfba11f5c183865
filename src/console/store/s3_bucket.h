// Signed requests to one bucket of S3, with keys from the environment alone.
#pragma once

#include "base/http_client.h"

/** Threads may share it. */
struct bucket;

struct bucket_request {
    const char *method;
    const char *key;   // under the prefix; NULL for the bucket itself
    const char *query; // sorted and escaped; may be NULL
    const void *body;
    size_t size;
    const char *md5; // of the body, in base64; may be NULL
};

struct error *bucket_open(const char *url, struct bucket **out);

/** Accepts NULL. */
void bucket_close(struct bucket *bucket);

/** Empty, or it ends with a slash. */
const char *bucket_prefix(const struct bucket *bucket);

/** Tries again after a passing failure. ERROR_NOT_FOUND for a missing key, else ERROR_BUSY. */
struct error *bucket_ask(struct bucket *bucket, const struct bucket_request *request,
                         struct http_answer *answer);
