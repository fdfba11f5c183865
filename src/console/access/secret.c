#include "console/access/secret.h"

#include <errno.h>
#include <openssl/sha.h>
#include <string.h>

#define PREFIX "gputap_" // for scanners of leaked secrets

static void spell(const unsigned char bytes[SHA256_DIGEST_LENGTH], char *out)
{
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *out = '\0';
}

struct error *secret_new(char secret[SECRET_SIZE])
{
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    if (getentropy(bytes, sizeof(bytes)) != 0)
        return error_os(errno, "cannot make a secret");
    spell(bytes, stpcpy(secret, PREFIX));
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
    spell(digest, hash);
}
