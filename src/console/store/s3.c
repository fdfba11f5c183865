// Blobs as objects of S3.
#include <openssl/evp.h>

#include "console/store/blobs_driver.h"
#include "console/store/s3_bucket.h"
#include "console/store/s3_xml.h"

#define KEYS_AT_ONCE 1000 // S3's limit for a deletion
#define MOST_PAGES 4096   // twice what the largest record fills

struct s3 {
    struct blobs blobs;
    struct bucket *bucket;
};

static struct bucket *bucket_of(struct blobs *blobs)
{
    return ((struct s3 *)blobs)->bucket;
}

static struct error *put(struct blobs *blobs, const char *key, const void *data, size_t size)
{
    SCOPED(http_answer) struct http_answer answer = {0};
    struct bucket_request request = {"PUT", key, .body = data ?: "", .size = size};
    return bucket_ask(bucket_of(blobs), &request, &answer);
}

static struct error *get(struct blobs *blobs, const char *key, struct buffer *out)
{
    SCOPED(http_answer) struct http_answer answer = {0};
    struct error *error =
        bucket_ask(bucket_of(blobs), &(struct bucket_request){"GET", .key = key}, &answer);
    if (!error && answer.body.size)
        buffer_append(out, answer.body.data, answer.body.size);
    return error ?: out->failed ? error_no_memory() : NULL;
}

/** Of the names that begin with `start`, the rest. What no key could be named is someone else's. */
static struct error *read_names(const char *xml, const char *element, const char *start,
                                json_t *names)
{
    SCOPED(buffer) struct buffer name = {0};
    size_t length = strlen(start);
    while (xml_next_text(&xml, element, &name)) {
        name.size -= name.size && name.data[name.size - 1] == '/';
        const char *text = buffer_string(&name);
        if (strncmp(text, start, length) == 0 && blobs_is_key(text + length) &&
            json_array_append_new(names, json_string(text + length)))
            return error_no_memory();
    }
    return name.failed ? error_no_memory() : NULL;
}

/** The folders directly in `folder`, or else all the files under it. */
static struct error *list_pages(struct bucket *bucket, const char *folder, bool of_folders,
                                json_t *names)
{
    SCOPED(buffer) struct buffer start = {0}, token = {0};
    buffer_printf(&start, "%s%s/", bucket_prefix(bucket), folder);
    for (int pages = 0; !pages || token.size; pages++) {
        if (pages == MOST_PAGES || json_array_size(names) > (size_t)MOST_PAGES * KEYS_AT_ONCE)
            return error_new(ERROR_FAILED,
                             "S3 lists too many names under '%s/'; give the console a prefix of "
                             "its own",
                             folder);
        SCOPED(buffer) struct buffer query = {0}, next = {0};
        if (token.size) {
            buffer_text(&query, "continuation-token=");
            http_escape(&query, buffer_string(&token));
            buffer_text(&query, "&");
        }
        buffer_printf(&query,
                      "%slist-type=2&max-keys=%d&prefix=", of_folders ? "delimiter=%2F&" : "",
                      KEYS_AT_ONCE);
        http_escape(&query, buffer_string(&start));
        struct bucket_request request = {"GET", .query = buffer_string(&query)};
        SCOPED(http_answer) struct http_answer answer = {0};
        struct error *error = query.failed || start.failed ? error_no_memory()
                                                           : bucket_ask(bucket, &request, &answer);
        if (error)
            return error;
        const char *xml = buffer_string(&answer.body);
        xml_text(xml, "NextContinuationToken", &next);
        if (!strstr(xml, "<ListBucketResult") ||
            (next.size && strcmp(buffer_string(&next), buffer_string(&token)) == 0))
            return error_new(ERROR_FAILED, "S3 does not list the bucket; check that the URL is "
                                           "https://HOST/BUCKET[/PREFIX]");
        if ((error = read_names(xml, of_folders ? "Prefix" : "Key", buffer_string(&start), names)))
            return error;
        token.size = 0;
        buffer_text(&token, buffer_string(&next));
    }
    return NULL;
}

static struct error *list(struct blobs *blobs, const char *folder, json_t *names)
{
    return list_pages(bucket_of(blobs), folder, true, names);
}

/** False also where the service knows no such request. */
static bool remove_together(struct bucket *bucket, const char *folder, const json_t *names,
                            size_t first, size_t end)
{
    SCOPED(buffer) struct buffer body = {0};
    buffer_text(&body, "<Delete><Quiet>true</Quiet>");
    for (size_t i = first; i < end; i++)
        buffer_printf(&body, "<Object><Key>%s%s/%s</Key></Object>", bucket_prefix(bucket), folder,
                      json_string_value(json_array_get(names, i)));
    buffer_text(&body, "</Delete>");
    uint8_t digest[16];
    char md5[25];
    if (body.failed || !EVP_Digest(body.data, body.size, digest, NULL, EVP_md5(), NULL))
        return false;
    EVP_EncodeBlock((uint8_t *)md5, digest, sizeof(digest));
    SCOPED(http_answer) struct http_answer answer = {0};
    struct bucket_request request = {"POST", NULL, "delete=", body.data, body.size, md5};
    SCOPED(error) struct error *error = bucket_ask(bucket, &request, &answer);
    return !error && !strstr(buffer_string(&answer.body), "<Error>");
}

static struct error *remove_one(struct bucket *bucket, const char *folder, const json_t *name)
{
    char key[PATH_MAX];
    snprintf(key, sizeof(key), "%s/%s", folder, json_string_value(name));
    SCOPED(http_answer) struct http_answer answer = {0};
    SCOPED(error)
    struct error *error =
        bucket_ask(bucket, &(struct bucket_request){"DELETE", .key = key}, &answer);
    return error && error->code != ERROR_NOT_FOUND ? TAKE(error) : NULL;
}

static struct error *remove_folder(struct blobs *blobs, const char *folder)
{
    struct bucket *bucket = bucket_of(blobs);
    SCOPED(json_t) json_t *names = json_array();
    struct error *error = names ? list_pages(bucket, folder, false, names) : error_no_memory();
    for (size_t first = 0; first < json_array_size(names) && !error; first += KEYS_AT_ONCE) {
        size_t end = MIN(first + KEYS_AT_ONCE, json_array_size(names));
        if (end - first > 1 && remove_together(bucket, folder, names, first, end))
            continue;
        for (size_t i = first; i < end && !error; i++)
            error = remove_one(bucket, folder, json_array_get(names, i));
    }
    return error;
}

static struct error *open_s3(const char *url, struct blobs **out)
{
    SCOPED(memory) struct s3 *s3 = calloc(1, sizeof(*s3));
    if (!s3)
        return error_no_memory();
    struct error *error = bucket_open(url, &s3->bucket);
    if (error)
        return error;
    s3->blobs.driver = &s3_driver;
    *out = &TAKE(s3)->blobs;
    return NULL;
}

static void close_s3(struct blobs *blobs)
{
    bucket_close(bucket_of(blobs));
    free(blobs);
}

const struct blobs_driver s3_driver = {open_s3, close_s3, put, get, remove_folder, list};
