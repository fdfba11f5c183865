// The console's files: a folder, or a bucket of S3. Threads may share it. A key is names of
// letters, digits, '.', '_' and '-', parted by slashes. ERROR_BUSY means that the store cannot be
// reached now.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/** No blob is larger; a file is its parts, KEY/0, KEY/1 and so on. */
#define PART_SIZE (4 << 20)

struct blobs;

/** `location` is an http or https URL of a bucket, with an optional prefix, or a folder. */
struct error *blobs_open(const char *location, struct blobs **out);

/** Accepts NULL. */
void blobs_close(struct blobs *blobs);

/** Returns once it is durable. It appears whole or not at all. */
struct error *blobs_put(struct blobs *blobs, const char *key, const void *data, size_t size);

/** Appends it. ERROR_NOT_FOUND if there is none. */
struct error *blobs_get(struct blobs *blobs, const char *key, struct buffer *out);

/** Deletes all that lies under `folder`/. */
struct error *blobs_delete(struct blobs *blobs, const char *folder);
