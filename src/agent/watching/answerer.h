// Answers questions about a store, in a child of the agent, so that the memory and any crash stay
// there. A question is a route with its query, sent as server/asker.h describes.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#define ANSWERER_SOCKET 3
#define STATUS_DIGITS 3

/** Returns when the socket is closed, or nothing has been asked for ten minutes. */
struct error *answerer_run(const char *store, const char *name);

/** False if no answerer has the socket's other end. */
bool answerer_send(int socket, const char *target, int answer);

/** An answer is its HTTP status, then a zstd frame of the error's message or else the body. */
void answer_pack(const struct error *error, const struct buffer *body, struct buffer *out);
