#include "console/access/secret.h"

#include <errno.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/hex.h"

#define PREFIX "gputap_" // for scanners of leaked secrets

struct error *secret_new(char secret[SECRET_SIZE])
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    if (getentropy(bytes, sizeof(bytes)) != 0)
        return error_os(errno, "cannot make a secret");
    hex_spell(bytes, sizeof(bytes), stpcpy(secret, PREFIX));
    return NULL;
}

bool secret_is_valid(const char *secret)
{
    size_t size =
        strspn(secret, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~+/=");
    return !secret[size] && size >= 16 && size <= 256;
}

void secret_hash(const char *secret, char hash[HASH_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)secret, strlen(secret), digest))
        abort(); // any other result would let one secret pass for another
    hex_spell(digest, sizeof(digest), hash);
}
