// Questions to a process that listens nowhere. A question is a packet on an inherited socket, with
// a descriptor that takes the answer and whose closing abandons the work.
#pragma once

#include <sys/uio.h>

#include "server/workers.h"

struct asker;

/** Sends the parts as one packet, without waiting. Sets errno on failure. */
bool asker_send(int socket, struct iovec *parts, size_t count, int answer);

/**
 * Reads a question into `room`, and returns its size: 0 if there was none. *out is NULL unless it
 * is to be answered. An asker that hangs up is forgotten by the workers, and dismissed.
 */
size_t asker_receive(int socket, struct iovec room, struct event_base *loop,
                     struct workers *workers, struct asker **out);

/** Where the answer goes. */
int asker_fd(const struct asker *asker);

/** Closes that, and frees the asker. */
void asker_dismiss(struct asker *asker);
