#include "base/http_client.h"

#include <event2/http.h>

#include "base/clock.h"
#include "base/curl_library.h"

#define USUAL_PATIENCE (30 * SECOND)
#define USUAL_MOST_BYTES (64 << 20)
#define CONNECT_SECONDS 10L

struct http_client {
    CURL *curl;
};

struct transfer {
    CURL *curl;
    const struct http_request *request;
    struct http_answer *answer;
    curl_off_t moved;
    int64_t last_moved;
    const char *failure;
};

struct error *http_client_open(struct http_client **out)
{
    if (!curl_library_load())
        return error_new(ERROR_UNSUPPORTED, "libcurl.so.4 is missing; install libcurl4");
    SCOPED(http_client) struct http_client *client = calloc(1, sizeof(*client));
    if (!client || !(client->curl = CURL_CALL(easy_init)))
        return error_no_memory();
    *out = TAKE(client);
    return NULL;
}

void http_client_close(struct http_client *client)
{
    if (client && client->curl)
        CURL_CALL(easy_cleanup, client->curl);
    free(client);
}

static size_t receive(char *data, size_t one, size_t size, void *context)
{
    (void)one;
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    struct http_answer *answer = transfer->answer;
    CURL_CALL(easy_getinfo, transfer->curl, CURLINFO_RESPONSE_CODE, &answer->status);
    if (request->take && answer->status / 100 == 2)
        return request->take(request->context, data, size) ? size : 0;
    if (answer->body.size + size > (request->most_bytes ?: USUAL_MOST_BYTES))
        transfer->failure = "its answer is too large";
    else
        buffer_append(&answer->body, data, size);
    return transfer->failure || answer->body.failed ? 0 : size;
}

static int check_progress(void *context, curl_off_t to_receive, curl_off_t received,
                          curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)to_send;
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    if (transfer->moved != received + sent)
        transfer->last_moved = clock_now();
    transfer->moved = received + sent;
    if (request->is_cancelled && *request->is_cancelled)
        transfer->failure = "the request was cancelled";
    else if (clock_now() - transfer->last_moved > (request->patience ?: USUAL_PATIENCE))
        transfer->failure = "it does not answer";
    return transfer->failure != NULL;
}

static void scoped_header_list(struct curl_slist **list)
{
    CURL_CALL(slist_free_all, *list);
}

static struct error *add_header(struct curl_slist **list, const char *start, const char *rest)
{
    SCOPED(buffer) struct buffer line = {0};
    buffer_printf(&line, "%s%s", start, rest);
    if (strpbrk(buffer_string(&line), "\r\n"))
        return error_new(ERROR_USAGE, "a token or header holds a line break; remove it");
    struct curl_slist *longer =
        line.failed ? NULL : CURL_CALL(slist_append, *list, buffer_string(&line));
    *list = longer ?: *list;
    return longer ? NULL : error_no_memory();
}

static struct error *list_headers(const struct http_request *request, struct curl_slist **list)
{
    struct error *error = add_header(list, "Expect:", "");
    if (!error && request->bearer)
        error = add_header(list, "Authorization: Bearer ", request->bearer);
    for (const char *const *header = request->headers; header && *header && !error; header++)
        error = add_header(list, *header, "");
    return error;
}

#define SET(option, value) CURL_CALL(easy_setopt, curl, CURLOPT_##option, value)

static void set_request(CURL *curl, const struct http_request *request)
{
    SET(URL, request->url);
    SET(NOSIGNAL, 1L);
    SET(CONNECTTIMEOUT, CONNECT_SECONDS);
    SET(TCP_KEEPALIVE, 1L);
    SET(USERAGENT, "gputap/" GPUTAP_VERSION);
    SET(SSLCERT, request->certificate_file);
    SET(SSLKEY, request->key_file);
    if (request->is_direct)
        SET(PROXY, "");
    if (request->ca_file) {
        SET(CAINFO, request->ca_file);
        SET(CAPATH, NULL);
    }
    const char *method = request->method ?: "GET";
    if (strcmp(method, "HEAD") == 0) {
        SET(NOBODY, 1L);
    } else if (request->body || strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0) {
        SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        SET(POSTFIELDS, request->body ?: "");
    }
    SET(CUSTOMREQUEST, method);
}

/** Without the user, password and path, any of which may be secret. */
static struct error *unreachable(const char *url, const char *why)
{
    const char *host = strstr(url, "://") + 3;
    const char *end = host + strcspn(host, "/?#"), *user_end = memrchr(host, '@', end - host);
    host = user_end ? user_end + 1 : host;
    return error_new(ERROR_OS, "cannot reach %.*s: %s", (int)(end - host), host, why);
}

struct error *http_ask(struct http_client *client, const struct http_request *request,
                       struct http_answer *answer)
{
    if (strncasecmp(request->url, "http://", 7) != 0 &&
        strncasecmp(request->url, "https://", 8) != 0)
        return error_new(ERROR_USAGE, "a server's URL must begin with http:// or https://");
    SCOPED(header_list) struct curl_slist *headers = NULL;
    struct error *error = list_headers(request, &headers);
    if (error)
        return error;
    CURL *curl = client->curl;
    struct transfer transfer = {curl, request, answer, .last_moved = clock_now()};
    char detail[CURL_ERROR_SIZE] = "";
    answer->body.size = 0;
    set_request(curl, request);
    SET(HTTPHEADER, headers);
    SET(ERRORBUFFER, detail);
    SET(WRITEFUNCTION, receive);
    SET(WRITEDATA, &transfer);
    SET(XFERINFOFUNCTION, check_progress);
    SET(XFERINFODATA, &transfer);
    SET(NOPROGRESS, 0L);
    CURLcode result = CURL_CALL(easy_perform, curl);
    CURL_CALL(easy_getinfo, curl, CURLINFO_RESPONSE_CODE, &answer->status);
    CURL_CALL(easy_reset, curl);
    if (result == CURLE_OK)
        return NULL;
    return unreachable(request->url, transfer.failure
                                         ?: *detail ? detail
                                                    : CURL_CALL(easy_strerror, result));
}

void http_escape(struct buffer *url, const char *text)
{
    SCOPED(memory) char *escaped = evhttp_uriencode(text, -1, false);
    url->failed |= !escaped;
    buffer_text(url, escaped ?: "");
}
