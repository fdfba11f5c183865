// The answers of a list and of a watch, turned into calls of a listener.
#pragma once

#include "agent/kube/feed.h"

#define EVENTS_MOST_BYTES (4 << 20) // etcd stores no object of half that
#define EVENTS_MOST_VALUES 800000   // nor one of so many values; 200 MB at worst

struct events {
    const struct feed_listener *listener;
    char version[64]; // where a watch resumes
    struct buffer unread;
    bool has_expired; // the version is too old to resume from
    struct error *error;
};

bool events_is_too_large(const struct buffer *answer);

/** Reads a page of a list from `unread`. *next is the token for the next one, or NULL. */
struct error *events_read_page(struct events *events, char **next);

/** Takes a piece of a watch: a line of JSON per event. False once it has expired or failed. */
bool events_take(void *events, const void *data, size_t size);

/** Leaves the listener and the version. */
void events_reset(struct events *events);
