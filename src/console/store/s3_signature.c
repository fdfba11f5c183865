#include "console/store/s3_signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/hex.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define HEX_SIZE (2 * SHA256_DIGEST_LENGTH + 1)

static const char *hash(const void *data, size_t size, char hex[HEX_SIZE])
{
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    SHA256(data ?: "", size, digest);
    return hex_spell(digest, sizeof(digest), hex);
}

/** Each text is signed with the result of the one before. */
static bool sign_in_turn(const char *secret, const char *const *texts, char hex[HEX_SIZE])
{
    SCOPED(buffer) struct buffer key = {0};
    uint8_t digest[SHA256_DIGEST_LENGTH] = {0};
    buffer_printf(&key, "AWS4%s", secret);
    for (; *texts; texts++) {
        if (key.failed || !HMAC(EVP_sha256(), key.data, key.size, (const uint8_t *)*texts,
                                strlen(*texts), digest, NULL))
            return false;
        key.size = 0;
        buffer_append(&key, digest, sizeof(digest));
    }
    return hex_spell(digest, sizeof(digest), hex);
}

void s3_sign(const struct s3_keys *keys, const struct s3_message *message, struct buffer *headers)
{
    char day[9], moment[17], body_hash[HEX_SIZE], hex[HEX_SIZE] = "", host[300];
    struct tm calendar;
    strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", gmtime_r(&message->time, &calendar));
    snprintf(day, sizeof(day), "%s", moment);
    const char *authority = strstr(message->url, "://") + 3;
    const char *path = strchrnul(authority, '/'), *query = strchrnul(path, '?');
    snprintf(host, sizeof(host), "%.*s", (int)(path - authority), authority);

    const char *sorted[S3_MOST_HEADERS - 1][2] = {
        {"content-md5", message->md5},
        {"content-type", message->type},
        {"host", host},
        {"x-amz-content-sha256", hash(message->body, message->size, body_hash)},
        {"x-amz-date", moment},
        {"x-amz-security-token", keys->session},
    };
    SCOPED(buffer) struct buffer lines = {0}, names = {0}, request = {0}, scope = {0}, text = {0};
    for (size_t i = 0; i < COUNT_OF(sorted); i++) {
        if (!sorted[i][1])
            continue;
        buffer_printf(&lines, "%s:%s\n", sorted[i][0], sorted[i][1]);
        buffer_printf(&names, "%s%s", names.size ? ";" : "", sorted[i][0]);
    }
    buffer_printf(&request, "%s\n%.*s\n%s\n%s\n%s\n%s", message->method, (int)(query - path), path,
                  query + (*query == '?'), buffer_string(&lines), buffer_string(&names), body_hash);
    buffer_printf(&scope, "%s/%s/s3/aws4_request", day, keys->region);
    buffer_printf(&text, ALGORITHM "\n%s\n%s\n%s", moment, buffer_string(&scope),
                  hash(request.data, request.size, hex));
    const char *texts[] = {day, keys->region, "s3", "aws4_request", buffer_string(&text), NULL};
    headers->failed |= !sign_in_turn(keys->secret, texts, hex) || lines.failed || names.failed ||
                       request.failed || scope.failed || text.failed;
    buffer_printf(
        headers, "%sauthorization:" ALGORITHM " Credential=%s/%s,SignedHeaders=%s,Signature=%s\n",
        buffer_string(&lines), keys->id, buffer_string(&scope), buffer_string(&names), hex);
}
