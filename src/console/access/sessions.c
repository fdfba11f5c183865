#include "console/access/sessions.h"

#include "console/access/rates.h"
#include "console/http/headers.h"

#define SESSION_SECONDS (12 * 3600)

void session_csrf_token(const char *secret, char out[HASH_SIZE])
{
    char text[SECRET_SIZE + 8];
    snprintf(text, sizeof(text), "csrf %s", secret);
    secret_hash(text, out);
}

/** Lax, not Strict, so that a link from a chat opens signed in. No GET changes anything. */
static struct error *set_cookie(struct call *call, const char *secret, int seconds)
{
    const struct exchange *exchange = exchange_of(call);
    char cookie[256];
    snprintf(cookie, sizeof(cookie), "%s=%s; Max-Age=%d; Path=/; HttpOnly; SameSite=Lax%s",
             session_cookie_name(exchange), secret, seconds, exchange->is_secure ? "; Secure" : "");
    return evhttp_add_header(&call->reply->headers, "Set-Cookie", cookie) ? error_no_memory()
                                                                          : NULL;
}

struct error *session_begin(struct call *call)
{
    char secret[SECRET_SIZE], hash[HASH_SIZE];
    struct error *error = secret_new(secret);
    if (error)
        return error;
    secret_hash(secret, hash);
    rates_note_attempt(hash, exchange_of(call)->client, true);
    return db_run(call->db, NULL,
                  "INSERT INTO sessions (hash, token, expires_us) VALUES ($1, $2, $3)", "ssI", hash,
                  json_text(exchange_of(call)->identity.token, "id"),
                  db_now() + SESSION_SECONDS * 1000000LL)
               ?: set_cookie(call, secret, SESSION_SECONDS);
}

struct error *handle_session(struct call *call)
{
    const char *secret = exchange_of(call)->session;
    char csrf_token[HASH_SIZE] = "";
    if (secret)
        session_csrf_token(secret, csrf_token);
    return call_answer(call, HTTP_OK,
                       json_pack("{ss ss sO? ss ss}", "name", call->caller.name, "role",
                                 role_names[call->caller.role], "namespaces",
                                 call->caller.namespaces, "csrf_token", csrf_token, "version",
                                 GPUTAP_VERSION));
}

struct error *handle_sign_out(struct call *call)
{
    char hash[HASH_SIZE];
    secret_hash(exchange_of(call)->session ?: "", hash);
    return db_run(call->db, NULL, "DELETE FROM sessions WHERE hash = $1", "s", hash)
               ?: set_cookie(call, "", 0);
}

struct error *sessions_sweep(struct console *console, struct db *db)
{
    (void)console;
    return db_run(db, NULL, "DELETE FROM sessions WHERE expires_us < $1", "I", db_now());
}
