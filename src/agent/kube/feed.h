// Following some objects of the API server: a list, then a watch, and a list again after any break.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/json.h"

/** Called on the feed's thread. */
struct feed_listener {
    void (*begin_list)(void *context);
    void (*put)(void *context, const json_t *object, bool is_deleted);
    void (*end_list)(void *context); // what was not put since its beginning is gone
    void (*fail)(void *context, const char *why);
    void *context;
};

/** The texts must outlive the feed. */
struct feed_source {
    const char *url, *token_file, *ca_file; // the files may be NULL
    const char *resource, *field, *value;
};

struct feed;

struct error *feed_start(const struct feed_source *source, const struct feed_listener *listener,
                         struct feed **out);

/** Stopping takes up to a second, which several feeds can spend together. Both accept NULL. */
void feed_cancel(struct feed *feed);
void feed_close(struct feed *feed);
