// What start, stop and shutdown share.
#pragma once

#include "record/session/client.h"

/** Expands %h, %q{VAR} and %% in a session's name. NULL gives an empty one. */
struct error *session_name_expand(const char *pattern, struct session_name *name);

/** Asks the session that `pattern` names, or with NULL the only one. */
struct error *session_call(const char *pattern, const struct session_request *request,
                           struct session_exchange *exchange);

/** Names the traces that a reply tells of, summarises the last if wanted, and gives its error. */
struct error *session_tell(const struct session_reply *reply, bool prints_summary);
