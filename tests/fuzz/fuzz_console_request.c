// The input is a request's target at the console, and also each header that the console reads.
#include <event2/http.h>
#include <event2/http_struct.h>

#include "console/http/headers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void route(const char *prefix, const char *text)
{
    SCOPED(buffer) struct buffer target = {0};
    buffer_printf(&target, "%s%s", prefix, text);
    struct match match;
    router_match("GET", buffer_string(&target), &match);
    for (size_t i = 0; i < COUNT_OF(match.ids); i++) {
        SCOPED(json_t) json_t *id = json_string(match.ids[i]);
        if (match.ids[i] && (!match.endpoint || !json_string_length(id))) // NULL unless it is UTF-8
            abort();
    }
    match_free(&match);
}

static void read_headers(const char *name, const char *prefix, const char *text)
{
    static const struct serve_options options = {.proxy_origin = "http://proxy"};
    static struct evhttp_connection *unconnected;
    if (!unconnected)
        unconnected = evhttp_connection_base_new(event_base_new(), NULL, LOOPBACK, 0);
    SCOPED(buffer) struct buffer value = {0};
    buffer_printf(&value, "%s%s", prefix, text);
    struct exchange exchange = {.http = evhttp_request_new(NULL, NULL)};
    exchange.http->evcon = unconnected;
    evhttp_add_header(exchange.http->input_headers, name, buffer_string(&value));
    evhttp_add_header(exchange.http->input_headers, "Host", "console");
    if (!headers_read(&exchange, &options) || strpbrk(exchange.client, " ,\"<\t"))
        abort();
    if (strcmp(name, "Origin") == 0 && evhttp_find_header(exchange.http->input_headers, name) &&
        headers_allow_origin(exchange.http, &options) !=
            (strcasecmp(text, "proxy") == 0 || strcasecmp(text, "console") == 0))
        abort();
    free(exchange.bearer);
    free(exchange.session);
    evhttp_request_free(exchange.http);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(memory) char *text = strndup(size ? (const char *)data : "", size);
    route("", text);
    route(API_PREFIX "records/", text);
    route(API_PREFIX "records/1/files/", text);
    route(API_PREFIX "records/1/trace/", text);
    read_headers("Authorization", "Bearer ", text);
    read_headers("Cookie", "", text);
    read_headers("Cookie", "a=b; gputap_session", text);
    read_headers("X-Forwarded-For", "", text);
    read_headers("Origin", "http://", text);
    return 0;
}
