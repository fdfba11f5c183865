// A browser trades a token for a cookie, which scripts cannot read and which ends by itself.
#pragma once

#include "console/access/secret.h"
#include "console/http/call.h"

/** For the caller. Adds the cookie to an answer that has been given already. */
struct error *session_begin(struct call *call);

/** Only who has the session's secret can compute it, and it does not give the secret away. */
void session_csrf_token(const char *secret, char out[HASH_SIZE]);

struct error *handle_session(struct call *call);
struct error *handle_sign_out(struct call *call);

struct error *sessions_sweep(struct console *console, struct db *db);
