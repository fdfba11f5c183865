// A session's end of its socket.
#pragma once

#include "record/session/protocol.h"

struct session_server;

/** Appends an encoded reply. Each request has a thread of its own, so this may take its time. */
typedef void session_answer(void *context, const struct session_request *request,
                            struct buffer *reply);

/** Takes the name. Callers queue up from now on. */
struct error *session_server_open(const char *name, struct session_server **out);

struct error *session_server_start(struct session_server *server, session_answer *answer,
                                   void *context);

/**
 * Frees the name, if that is still to do. `last_words`, unless NULL, is a reply that is kept for a
 * stop that comes too late.
 */
void session_server_withdraw(struct session_server *server, const struct buffer *last_words);

/** Withdraws, and waits for the answers under way. Accepts NULL. */
void session_server_close(struct session_server *server);
