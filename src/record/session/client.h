// Finding the user's sessions on this host, and asking them.
#pragma once

#include "base/table.h"
#include "record/session/folder.h"
#include "record/session/protocol.h"

/** A zeroed one is ready for use. */
struct session_exchange {
    struct session_name name; // if empty, that of the only session is filled in
    struct session_reply reply;
    struct buffer bytes; // of the reply
};

void scoped_session_exchange(struct session_exchange *exchange);

/**
 * Asks the exchange's session, and waits for as long as that works on the request. ERROR_NOT_FOUND
 * if there is none. The reply may hold an error of its own.
 */
struct error *session_ask(const struct session_request *request, struct session_exchange *exchange);

/** A row for each live session. */
struct error *sessions_table(struct table **out);
