#include "console/http/gate.h"

#include <openssl/crypto.h>

#include "console/access/rates.h"
#include "console/access/sessions.h"

struct error *gate_identify(struct exchange *exchange)
{
    struct identity *identity = &exchange->identity;
    const char *secret = exchange->bearer ?: exchange->session;
    identity_clear(identity);
    if (!secret) {
        exchange_refuse(exchange, STATUS_UNAUTHORIZED,
                        "a token is needed; send it as 'Authorization: Bearer TOKEN', or sign in");
        return NULL;
    }
    char hash[HASH_SIZE];
    secret_hash(secret, hash);
    if (!rates_allow_attempt(hash, exchange->client)) {
        exchange_refuse(exchange, STATUS_TOO_MANY,
                        "too many wrong tokens came from this address; wait a moment");
        return NULL;
    }
    struct error *error = identity_find(exchange->call.db, hash, !exchange->bearer, identity);
    if (error)
        return error;
    rates_note_attempt(hash, exchange->client, identity->token);
    exchange->call.caller = identity->caller;
    if (!identity->token)
        exchange_refuse(exchange, STATUS_UNAUTHORIZED, "%s",
                        exchange->bearer
                            ? "the token is unknown, expired or revoked; ask an admin for another"
                            : "the session has ended; sign in again");
    else if (!exchange->parking.until && !rates_allow_request(json_text(identity->token, "id")))
        exchange_refuse(exchange, STATUS_TOO_MANY,
                        "this token asks too often; wait a second, or raise the server's "
                        "--rate-limit");
    return NULL;
}

static bool has_csrf_token(const struct exchange *exchange)
{
    char expected[HASH_SIZE];
    session_csrf_token(exchange->session, expected);
    return exchange->csrf_token && strlen(exchange->csrf_token) == strlen(expected) &&
           CRYPTO_memcmp(exchange->csrf_token, expected, strlen(expected)) == 0;
}

struct error *gate_authorize(const struct exchange *exchange)
{
    enum role_of_token has = exchange->call.caller.role, needs = exchange->match.endpoint->role;
    if (has != needs && !(has <= TOKEN_ADMIN && has > needs))
        return error_new(ERROR_PERMISSION,
                         "this needs the role %s, and the token's is %s; ask an admin for one",
                         role_names[needs], role_names[has]);
    if (!exchange->bearer && strcmp(exchange->method, "GET") != 0 && !has_csrf_token(exchange))
        return error_new(ERROR_PERMISSION,
                         "the X-CSRF-Token header is missing or out of date; reload the page");
    return NULL;
}
