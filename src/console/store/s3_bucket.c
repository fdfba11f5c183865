#include "console/store/s3_bucket.h"

#include <ctype.h>

#include "base/lock.h"
#include "base/variable.h"
#include "base/vector.h"
#include "console/store/blobs_driver.h"
#include "console/store/patience.h"
#include "console/store/s3_signature.h"
#include "console/store/s3_xml.h"
#include "console/store/tally.h"

#define MOST_ATTEMPTS 4

struct bucket {
    struct buffer url, prefix; // each ends with a NUL
    struct s3_keys keys;
    pthread_mutex_t mutex;
    VECTOR(struct http_client *) idle;
};

DEFINE_SCOPED(bucket, bucket_close)

static bool split_url(const char *url, struct bucket *bucket)
{
    const char *host = strstr(url, "://") + 3, *path = strchrnul(host, '/');
    size_t length = path - host;
    // The address of a PrivateLink endpoint begins with the very word.
    bool host_names_bucket = memmem(host, length, ".amazonaws.com", 14) &&
                             strncmp(host, "bucket.vpce-", 12) != 0 &&
                             (memmem(host, length, ".s3.", 4) || memmem(host, length, ".s3-", 4));
    const char *rest = host_names_bucket || !*path || !path[1] ? path : strchrnul(path + 1, '/');
    buffer_append(&bucket->url, url, rest - url);
    buffer_text(&bucket->prefix, rest + (*rest == '/'));
    if (bucket->prefix.size && bucket->prefix.data[bucket->prefix.size - 1] == '/')
        bucket->prefix.size--;
    if (bucket->prefix.size && !blobs_is_key(buffer_string(&bucket->prefix)))
        return false;
    buffer_text(&bucket->prefix, bucket->prefix.size ? "/" : "");
    return length && !strpbrk(url, "@?# ");
}

static struct error *read_keys(struct s3_keys *keys)
{
    keys->id = variable_value("AWS_ACCESS_KEY_ID");
    keys->secret = variable_value("AWS_SECRET_ACCESS_KEY");
    keys->region = variable_value("AWS_REGION") ?: variable_value("AWS_DEFAULT_REGION") ?: "us-east-1";
    keys->session = variable_value("AWS_SESSION_TOKEN");
    if (!keys->id || !keys->secret)
        return error_new(ERROR_USAGE, "there are no keys for S3; set AWS_ACCESS_KEY_ID and "
                                      "AWS_SECRET_ACCESS_KEY");
    const char *texts[] = {keys->id, keys->secret, keys->region, keys->session ?: ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (strpbrk(texts[i], "\r\n"))
            return error_new(ERROR_USAGE, "an AWS_ variable holds a line break; remove it");
    return NULL;
}

struct error *bucket_open(const char *url, struct bucket **out)
{
    SCOPED(bucket) struct bucket *bucket = calloc(1, sizeof(*bucket));
    if (!bucket)
        return error_no_memory();
    pthread_mutex_init(&bucket->mutex, NULL);
    if ((strncmp(url, "http://", 7) != 0 && strncmp(url, "https://", 8) != 0) ||
        !split_url(url, bucket))
        return error_new(ERROR_USAGE, "the bucket's URL is malformed; write it without keys, as "
                                      "https://s3.REGION.amazonaws.com/BUCKET[/PREFIX]");
    buffer_append(&bucket->url, "", 1);
    buffer_append(&bucket->prefix, "", 1);
    if (bucket->url.failed || bucket->prefix.failed)
        return error_no_memory();
    struct error *error = store_check_patience() ?: read_keys(&bucket->keys);
    if (error)
        return error;
    *out = TAKE(bucket);
    return NULL;
}

void bucket_close(struct bucket *bucket)
{
    if (!bucket)
        return;
    VECTOR_EACH (client, &bucket->idle)
        http_client_close(*client);
    vector_free(&bucket->idle);
    buffer_free(&bucket->url);
    buffer_free(&bucket->prefix);
    free(bucket);
}

const char *bucket_prefix(const struct bucket *bucket)
{
    return (const char *)bucket->prefix.data;
}

static struct error *borrow(struct bucket *bucket, struct http_client **client)
{
    HOLD(&bucket->mutex);
    if (!bucket->idle.count)
        return http_client_open(client);
    *client = bucket->idle.items[--bucket->idle.count];
    return NULL;
}

static void give_back(struct bucket *bucket, struct http_client *client)
{
    HOLD(&bucket->mutex);
    if (!vector_push(&bucket->idle, client))
        http_client_close(client);
}

static const char *remedy_for(const char *code, long status)
{
    static const char *const remedies[][2] = {
        {"NoSuchBucket", "create the bucket, or correct the URL"},
        {"InvalidAccessKeyId", "correct AWS_ACCESS_KEY_ID"},
        {"SignatureDoesNotMatch", "correct AWS_SECRET_ACCESS_KEY"},
        {"ExpiredToken", "restart with a new AWS_SESSION_TOKEN"},
        {"InvalidToken", "correct AWS_SESSION_TOKEN"},
        {"AuthorizationHeaderMalformed", "set AWS_REGION to the bucket's region"},
        {"PermanentRedirect", "name the bucket's own region in the URL and in AWS_REGION"},
        {"TemporaryRedirect", "name the bucket's own region in the URL and in AWS_REGION"},
        {"RequestTimeout", "try again"},
        {"RequestTimeTooSkewed", "set this machine's clock"},
        {"AccessDenied", "let the key list the bucket, and get, put and delete its objects"},
    };
    for (size_t i = 0; i < COUNT_OF(remedies); i++)
        if (strcmp(code, remedies[i][0]) == 0)
            return remedies[i][1];
    return status >= 500 || status == 429 ? "try again" : "check that the URL names a bucket";
}

/** Only its code is told, since the rest of the answer may quote the keys. */
static struct error *refusal(const struct bucket *bucket, const struct bucket_request *request,
                             struct http_answer *answer)
{
    SCOPED(buffer) struct buffer text = {0};
    const char *code = xml_text(buffer_string(&answer->body), "Code", &text);
    if (request->key && strcmp(code, "NoSuchKey") == 0)
        return error_new(ERROR_NOT_FOUND, "the file '%s' is not in the store", request->key);
    int length = 0;
    while (length < 64 && isalnum((unsigned char)code[length]))
        length++;
    return error_new(ERROR_BUSY, "S3 at %s answers %ld%s%.*s; %s", bucket->url.data, answer->status,
                     length ? " " : "", length, code, remedy_for(code, answer->status));
}

// Amazon answers 400, not 408, when a body has stalled.
static bool may_pass(struct http_answer *answer)
{
    SCOPED(buffer) struct buffer code = {0};
    return answer->status >= 500 || answer->status == 429 || answer->status == 408 ||
           (answer->status == 400 &&
            strcmp(xml_text(buffer_string(&answer->body), "Code", &code), "RequestTimeout") == 0);
}

static struct error *ask_patiently(struct http_client *client, const struct http_request *request,
                                   struct http_answer *answer)
{
    int64_t start = clock_now();
    for (int attempt = 1;; attempt++) {
        SCOPED(error) struct error *error = http_ask(client, request, answer);
        if (!error && !may_pass(answer))
            return NULL;
        if (attempt == MOST_ATTEMPTS || clock_now() - start > request->patience)
            return error ? error_new(ERROR_BUSY, "S3: %s; check that it runs, and its URL",
                                     error->message)
                         : NULL;
        blobs_tally.retries++;
        clock_sleep((50 * MILLISECOND << attempt) + start % (50 * MILLISECOND));
    }
}

struct error *bucket_ask(struct bucket *bucket, const struct bucket_request *request,
                         struct http_answer *answer)
{
    SCOPED(buffer) struct buffer url = {0};
    buffer_printf(&url, "%s/", bucket->url.data);
    if (request->key)
        buffer_printf(&url, "%s%s", bucket_prefix(bucket), request->key);
    if (request->query)
        buffer_printf(&url, "?%s", request->query);
    if (url.failed)
        return error_no_memory();

    struct s3_message message = {
        .method = request->method,
        .url = buffer_string(&url),
        .body = request->body,
        .size = request->size,
        .type = request->body ? "application/octet-stream" : NULL,
        .md5 = request->md5,
        .time = time(NULL),
    };
    SCOPED(buffer) struct buffer lines = {0};
    s3_sign(&bucket->keys, &message, &lines);
    const char *headers[S3_MOST_HEADERS + 1] = {0};
    char *rest = (char *)buffer_string(&lines);
    for (int i = 0; i < S3_MOST_HEADERS && *rest; i++)
        headers[i] = strsep(&rest, "\n");
    struct http_request signed_request = {
        .method = request->method,
        .url = buffer_string(&url),
        .headers = headers,
        .ca_file = variable_value("AWS_CA_BUNDLE"),
        .body = request->body,
        .size = request->size,
        .patience = store_patience() * SECOND,
        .most_bytes = PART_SIZE,
    };
    struct http_client *client = NULL;
    struct error *error = lines.failed ? error_no_memory() : borrow(bucket, &client);
    if (error)
        return error;
    error = ask_patiently(client, &signed_request, answer);
    give_back(bucket, client);
    return error ?: answer->status / 100 == 2 ? NULL : refusal(bucket, request, answer);
}
