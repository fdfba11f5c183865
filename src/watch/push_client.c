#include "watch/push_client.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/curl_library.h"
#include "base/variable.h"

#define REQUEST_SECONDS 30L
#define CONNECT_SECONDS 10L
#define INGEST "/ingest"

struct push_client {
    CURL *request;
    CURLU *url;
    struct curl_slist *headers;
    char server[300]; // for messages: without user, password or path
    char answer[200]; // the start of the last one
    const _Atomic int64_t *deadline;
};

/** Empty if the URL has no such part. */
static const char *url_part(struct push_client *client, CURLUPart part, struct buffer *out)
{
    char *text = NULL;
    out->size = 0;
    if (CURL_CALL(url_get, client->url, part, &text, CURLU_DEFAULT_PORT) == CURLUE_OK)
        buffer_text(out, text);
    CURL_CALL(free, text);
    return buffer_string(out);
}

static struct error *add_ingest_path(struct push_client *client)
{
    SCOPED(buffer) struct buffer path = {0};
    url_part(client, CURLUPART_PATH, &path);
    while (path.size && path.data[path.size - 1] == '/')
        path.size--;
    const char *last = strrchr(buffer_string(&path), '/');
    if (!last || strcmp(last, INGEST) != 0)
        buffer_text(&path, INGEST);
    if (CURL_CALL(url_set, client->url, CURLUPART_PATH, buffer_string(&path), 0) != CURLUE_OK)
        return error_no_memory();
    return NULL;
}

static struct error *take_url(struct push_client *client, const char *url)
{
    SCOPED(buffer) struct buffer scheme = {0}, host = {0}, port = {0}, rest = {0};
    bool is_http = strncasecmp(url, "http://", 7) == 0 || strncasecmp(url, "https://", 8) == 0;
    // It is not quoted, as it may hold a password.
    if (!is_http || strstr(url, ":///") ||
        CURL_CALL(url_set, client->url, CURLUPART_URL, url, 0) != CURLUE_OK ||
        *url_part(client, CURLUPART_QUERY, &rest) || *url_part(client, CURLUPART_FRAGMENT, &rest))
        return error_new(ERROR_USAGE, "--push takes an http or https URL without a query, such as "
                                      "http://localhost:4040");
    snprintf(client->server, sizeof(client->server), "%s://%s:%s",
             url_part(client, CURLUPART_SCHEME, &scheme), url_part(client, CURLUPART_HOST, &host),
             url_part(client, CURLUPART_PORT, &port));
    return add_ingest_path(client);
}

/** Accepts a NULL value. `origin` says where that came from. */
static struct error *add_header(struct push_client *client, const char *start, const char *value,
                                const char *origin)
{
    if (!value)
        return NULL;
    bool is_word = *value;
    for (const char *at = value; *at; at++)
        is_word &= isgraph((unsigned char)*at) != 0;
    if (!is_word)
        return error_new(ERROR_USAGE, "%s takes one word of printable ASCII", origin);
    SCOPED(buffer) struct buffer line = {0};
    buffer_printf(&line, "%s%s", start, value);
    struct curl_slist *longer = CURL_CALL(slist_append, client->headers, buffer_string(&line));
    client->headers = longer ?: client->headers;
    return longer && !line.failed ? NULL : error_no_memory();
}

static size_t keep_answer(const char *data, size_t unit, size_t count, void *context)
{
    struct push_client *client = context;
    size_t size = strlen(client->answer);
    for (size_t i = 0; i < unit * count && size + 1 < sizeof(client->answer); i++)
        client->answer[size++] = isprint((unsigned char)data[i]) ? data[i] : ' ';
    client->answer[size] = '\0';
    return unit * count;
}

static int is_overdue(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                      curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    const struct push_client *client = context;
    return clock_now() > *client->deadline;
}

/** By default libcurl verifies certificates and follows no redirect. */
static void set_options(struct push_client *client)
{
#define SET(option, value) CURL_CALL(easy_setopt, client->request, CURLOPT_##option, value)
    SET(NOSIGNAL, 1L);
    SET(TIMEOUT, REQUEST_SECONDS);
    SET(CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(USERAGENT, "gputap/" GPUTAP_VERSION);
    SET(HTTPHEADER, client->headers);
    SET(WRITEFUNCTION, keep_answer);
    SET(WRITEDATA, client);
    SET(XFERINFOFUNCTION, is_overdue);
    SET(XFERINFODATA, client);
    SET(NOPROGRESS, 0L);
    if (variable_value("GPUTAP_PUSH_LOGIN"))
        SET(USERPWD, variable_value("GPUTAP_PUSH_LOGIN"));
    if (variable_value("SSL_CERT_FILE"))
        SET(CAINFO, variable_value("SSL_CERT_FILE"));
}

struct error *push_client_open(const struct push_options *options, struct push_client **out)
{
    SCOPED(push_client) struct push_client *client = calloc(1, sizeof(*client));
    if (!client)
        return error_no_memory();
    if (!curl_library_load())
        return error_new(ERROR_NOT_FOUND,
                         "--push needs libcurl 7.62 or later; install libcurl4 or libcurl");
    if (!(client->request = CURL_CALL(easy_init)) || !(client->url = CURL_CALL(url)))
        return error_no_memory();
    struct error *error;
    if ((error = take_url(client, options->url)) ||
        (error = add_header(client, "Content-Type: ", "application/octet-stream", "")) ||
        (error = add_header(client, "X-Scope-OrgID: ", options->tenant, "--push-tenant")) ||
        (error = add_header(client, "Authorization: Bearer ", variable_value("GPUTAP_PUSH_TOKEN"),
                            "GPUTAP_PUSH_TOKEN")))
        return error;
    set_options(client);
    *out = TAKE(client);
    return NULL;
}

void push_client_close(struct push_client *client)
{
    if (client && client->request) {
        CURL_CALL(easy_cleanup, client->request);
        CURL_CALL(slist_free_all, client->headers);
        CURL_CALL(url_cleanup, client->url);
    }
    free(client);
}

static struct error *judge_answer(const struct push_client *client, long status)
{
    if (status / 100 == 2)
        return NULL;
    if (status == 400 || status == 413 || status == 422)
        return error_new(ERROR_FORMAT, "%s refused a profile with status %ld (%s)", client->server,
                         status, client->answer);
    const char *remedy = "";
    if (status == 401 || status == 403)
        remedy = "; check the login or token, and --push-tenant";
    else if (status / 100 == 3 || status == 404 || status == 405)
        remedy = "; check the URL";
    return error_new(ERROR_FAILED, "cannot push to %s: status %ld%s", client->server, status,
                     remedy);
}

struct error *push_client_post(struct push_client *client, const char *query,
                               const struct buffer *profile, const _Atomic int64_t *deadline)
{
    char *url = NULL;
    if (CURL_CALL(url_set, client->url, CURLUPART_QUERY, query, 0) != CURLUE_OK ||
        CURL_CALL(url_get, client->url, CURLUPART_URL, &url, 0) != CURLUE_OK)
        return error_no_memory();
    SET(URL, url);
    CURL_CALL(free, url);
    SET(POSTFIELDSIZE_LARGE, (curl_off_t)profile->size);
    SET(POSTFIELDS, profile->data);
    client->deadline = deadline;
    *client->answer = '\0';

    CURLcode result = CURL_CALL(easy_perform, client->request);
    long status = 0;
    CURL_CALL(easy_getinfo, client->request, CURLINFO_RESPONSE_CODE, &status);
    // A status counts even if the rest of the answer is lost, or the profile would go twice.
    if (result == CURLE_OK || status >= 200)
        return judge_answer(client, status);
    return error_new(ERROR_FAILED, "cannot push to %s: %s%s", client->server,
                     CURL_CALL(easy_strerror, result),
                     result == CURLE_PEER_FAILED_VERIFICATION
                         ? "; set SSL_CERT_FILE to the certificate of the server's authority"
                         : "");
}
