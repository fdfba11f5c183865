// AWS Signature Version 4. libcurl's own is wrong before 8.3, which many systems have.
#pragma once

#include <time.h>

#include "base/bytes.h"

struct s3_keys {
    const char *id, *secret, *region;
    const char *session; // may be NULL
};

struct s3_message {
    const char *method;
    const char *url; // with a path; escaped, and its query sorted
    const void *body;
    size_t size;
    const char *type, *md5; // may be NULL
    time_t time;
};

#define S3_MOST_HEADERS 7

/** Appends the headers to send, each as "name:value\n". */
void s3_sign(const struct s3_keys *keys, const struct s3_message *message, struct buffer *headers);
