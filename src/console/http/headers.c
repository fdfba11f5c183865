#include "console/http/headers.h"

#include <inttypes.h>

#include "base/address.h"
#include "base/words.h"

static const char *header(struct evhttp_request *http, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(http), name);
}

static const char *method_of(struct evhttp_request *http)
{
    switch (evhttp_request_get_command(http)) {
    case EVHTTP_REQ_GET:
    case EVHTTP_REQ_HEAD:
        return "GET";
    case EVHTTP_REQ_POST:
        return "POST";
    case EVHTTP_REQ_PUT:
        return "PUT";
    case EVHTTP_REQ_PATCH:
        return "PATCH";
    case EVHTTP_REQ_DELETE:
        return "DELETE";
    default:
        return "";
    }
}

static const char *find_cookie(const char *cookies, const char *name)
{
    for (; cookies; cookies = strchr(cookies, ';')) {
        cookies += strspn(cookies, "; ");
        if (starts_with(cookies, name) && cookies[strlen(name)] == '=')
            return cookies + strlen(name) + 1;
    }
    return NULL;
}

/** What the nearest proxy added; the client wrote whatever comes before it. */
static const char *forwarded_address(struct evhttp_request *http)
{
    const char *last = NULL;
    for (const struct evkeyval *field = TAILQ_FIRST(evhttp_request_get_input_headers(http)); field;
         field = TAILQ_NEXT(field, next))
        if (strcasecmp(field->key, "X-Forwarded-For") == 0)
            last = field->value;
    if (!last)
        return NULL;
    last = strrchr(last, ',') ?: last;
    last += strspn(last, ", ");
    return !last[strspn(last, "0123456789abcdefABCDEF.:")] && host_is_numeric(last) ? last : NULL;
}

static void read_address(struct exchange *exchange, bool has_proxy)
{
    char *peer = NULL;
    evhttp_connection_get_peer(evhttp_request_get_connection(exchange->http), &peer,
                               &(uint16_t){0});
    const char *forwarded = has_proxy ? forwarded_address(exchange->http) : NULL;
    snprintf(exchange->client, sizeof(exchange->client), "%s", forwarded ?: peer);
    snprintf(exchange->address, sizeof(exchange->address), "%s%s%s", exchange->client,
             forwarded ? " via " : "", forwarded ? peer : "");
}

static bool copy_word(const char *text, char **out)
{
    return !text || (*out = strndup(text, strcspn(text, "; ")));
}

bool headers_read(struct exchange *exchange, const struct serve_options *options)
{
    static const char scheme[] = "Bearer ";
    struct evhttp_request *http = exchange->http;
    exchange->method = method_of(http);
    exchange->is_secure = options->proxy_origin ? starts_with(options->proxy_origin, "https:")
                                                : options->key_file != NULL;
    read_address(exchange, options->proxy_origin);
    const char *authorization = header(http, "Authorization");
    if (authorization && strncasecmp(authorization, scheme, strlen(scheme)) == 0)
        return (exchange->bearer = strdup(authorization + strlen(scheme)));
    return copy_word(find_cookie(header(http, "Cookie"), session_cookie_name(exchange)),
                     &exchange->session) &&
           copy_word(header(http, "X-CSRF-Token"), &exchange->csrf_token);
}

bool headers_allow_origin(struct evhttp_request *http, const struct serve_options *options)
{
    const char *origin = header(http, "Origin"), *host = header(http, "Host");
    const char *scheme = options->key_file ? "https://" : "http://";
    return !origin || (options->proxy_origin && strcasecmp(origin, options->proxy_origin) == 0) ||
           origin_is_own(origin, scheme, host);
}

static void add_unless_set(struct evkeyvalq *headers, const char *name, const char *value)
{
    if (!evhttp_find_header(headers, name))
        evhttp_add_header(headers, name, value);
}

void headers_write(struct exchange *exchange)
{
    const struct reply *reply = &exchange->reply;
    struct evkeyvalq *out = evhttp_request_get_output_headers(exchange->http);
    for (const struct evkeyval *field = TAILQ_FIRST(&reply->headers); field;
         field = TAILQ_NEXT(field, next))
        evhttp_add_header(out, field->key, field->value);
    if (*reply->type)
        evhttp_add_header(out, "Content-Type", reply->type);
    add_unless_set(out, "Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'");
    evhttp_add_header(out, "X-Content-Type-Options", "nosniff");
    // With no-referrer, the sign-in form would name its origin as "null".
    evhttp_add_header(out, "Referrer-Policy", "same-origin");
    evhttp_add_header(out, "Cache-Control", "no-store");
    evhttp_add_header(out, "Cross-Origin-Resource-Policy", "same-origin");
    if (reply->status == STATUS_UNAUTHORIZED)
        evhttp_add_header(out, "WWW-Authenticate", "Bearer");
    if (reply->status == STATUS_TOO_MANY || reply->status == HTTP_SERVUNAVAIL)
        evhttp_add_header(out, "Retry-After", "1");
    if (reply->status == HTTP_BADMETHOD)
        evhttp_add_header(out, "Allow", exchange->match.allowed);
    if (exchange->call.console->is_ending)
        evhttp_add_header(out, "Connection", "close");
    if (reply->download.next) {
        char size[24];
        snprintf(size, sizeof(size), "%" PRIu64, reply->download.size);
        evhttp_add_header(out, "Content-Length", size);
    }
}
