// What each kind of blob store implements for blobs.c, which has checked the keys.
#pragma once

#include "base/json.h"
#include "console/store/blobs.h"

struct blobs {
    const struct blobs_driver *driver;
};

struct blobs_driver {
    struct error *(*open)(const char *location, struct blobs **out);
    void (*close)(struct blobs *blobs);
    struct error *(*put)(struct blobs *blobs, const char *key, const void *data, size_t size);
    struct error *(*get)(struct blobs *blobs, const char *key, struct buffer *out);
    struct error *(*remove)(struct blobs *blobs, const char *folder);
    struct error *(*list)(struct blobs *blobs, const char *folder, json_t *names);
};

extern const struct blobs_driver folder_driver, s3_driver;

bool blobs_is_key(const char *key);

/** Appends the names of the folders in `folder` to an array. */
struct error *blobs_list(struct blobs *blobs, const char *folder, json_t *names);
