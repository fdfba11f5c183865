#include "server/guard.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/random.h>

#include "base/hex.h"

struct error *guard_init(struct guard *guard, const char *name, const struct address *bound)
{
    *guard = (struct guard){.is_loopback = host_is_loopback(bound->host)};
    snprintf(guard->listen_name, sizeof(guard->listen_name), "%s", name);
    gethostname(guard->machine_name, sizeof(guard->machine_name) - 1);
    unsigned char secret[TOKEN_SIZE / 2];
    if (getentropy(secret, sizeof(secret)) != 0)
        return error_os(errno, "cannot make a token");
    hex_spell(secret, sizeof(secret), guard->token);
    return NULL;
}

bool guard_allows_host(const struct guard *guard, const char *host)
{
    struct address asked;
    if (!host || !address_parse(host, &asked) || !*asked.host)
        return false;
    if (host_is_loopback(asked.host) || strcasecmp(asked.host, guard->listen_name) == 0)
        return true;
    return !guard->is_loopback &&
           (host_is_numeric(asked.host) || strcasecmp(asked.host, guard->machine_name) == 0);
}

bool guard_allows_origin(const char *origin, const char *host)
{
    return !origin || origin_is_own(origin, "http://", host);
}

bool guard_allows_token(const struct guard *guard, const char *token)
{
    // The time taken must not tell where they differ.
    return token && strlen(token) == TOKEN_SIZE &&
           CRYPTO_memcmp(token, guard->token, TOKEN_SIZE) == 0;
}
