// A private folder whose files are sent over a connection, and which does not outlast it.
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/vector.h"
#include "record/remote/frames.h"

struct outbox {
    char folder[PATH_MAX];
    VECTOR(char *) paths;
    size_t sent; // of the paths
    int fd;      // of the next, once it is begun
};

struct error *outbox_open(struct outbox *outbox);

/** Has a finished file sent, unless it was added before. */
void outbox_add(struct outbox *outbox, const char *path);

/** Adds all that is in the folder. */
void outbox_add_rest(struct outbox *outbox);

/** Puts the next piece of a file. False if there is none. */
bool outbox_send(struct outbox *outbox, struct queue *queue);

/** Removes the folder. */
void scoped_outbox(struct outbox *outbox);
