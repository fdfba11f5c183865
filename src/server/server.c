#include "server/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/http_door.h"
#include "base/words.h"
#include "server/guard.h"
#include "server/page.h"
#include "server/workers.h"

#define API_PREFIX "/api/v1/trace/"
#define TIME_TO_TELL (2 * SECOND) // a page that the trace could not be opened

#define JSON_TYPE "application/json"
#define TEXT_TYPE "text/plain; charset=utf-8"
#define NO_SOURCES "default-src 'none'; frame-ancestors 'none'"

// More connections than there may be waiting requests, and fewer than a usual limit on files.
static const struct http_limits limits = {
    .header_bytes = 64 << 10, .body_bytes = 1 << 20, .connections = 512, .idle_seconds = 300};

enum {
    STATUS_UNAUTHORIZED = 401,
    STATUS_FORBIDDEN = 403,
};

struct server {
    struct viewing *viewing;
    struct event_base *loop;
    struct http_door *door;
    struct workers *workers;
    struct guard guard;
    char url[400];
    bool was_asked;
    int64_t failed_at;
};

/** A request that waits for the workers. */
struct exchange {
    struct server *server;
    struct evhttp_request *http;
    struct event *hangup;
    const char *type; // of its answer
};

static void add_header(struct evhttp_request *http, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(http), name, value);
}

static const char *header(struct evhttp_request *http, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(http), name);
}

static void reply_under_policy(struct evhttp_request *http, int status, const char *type,
                               const char *policy, const void *body, size_t size)
{
    add_header(http, "Content-Type", type);
    add_header(http, "Content-Security-Policy", policy);
    add_header(http, "X-Content-Type-Options", "nosniff");
    add_header(http, "Referrer-Policy", "no-referrer");
    add_header(http, "Cache-Control", "no-store");
    add_header(http, "Cross-Origin-Resource-Policy", "same-origin");
    if (status == STATUS_UNAUTHORIZED)
        add_header(http, "WWW-Authenticate", "Bearer");
    if (evhttp_request_get_command(http) != EVHTTP_REQ_HEAD &&
        evbuffer_add(evhttp_request_get_output_buffer(http), body, size) != 0)
        status = HTTP_INTERNAL;
    evhttp_send_reply(http, status, NULL, NULL);
}

static void reply(struct evhttp_request *http, int status, const char *type, const void *body,
                  size_t size)
{
    reply_under_policy(http, status, type, NO_SOURCES, body, size);
}

static void refuse(struct evhttp_request *http, int status, const char *message)
{
    SCOPED(buffer) struct buffer body = {0};
    answer_with_error(message, &body);
    reply(http, status, JSON_TYPE, body.data, body.size);
}

static void reply_with_error(struct evhttp_request *http, const struct error *error)
{
    refuse(http, answer_status_of(error), error->message);
}

static void receive_answer(void *asker, const struct error *error, const struct buffer *answer)
{
    SCOPED(memory) struct exchange *exchange = asker;
    event_free(exchange->hangup);
    if (error)
        reply_with_error(exchange->http, error);
    else
        reply(exchange->http, HTTP_OK, exchange->type, answer->data, answer->size);
}

/** evhttp does not read while a request waits, so it would not notice that the client left. */
static void notice_hangup(int socket, short what, void *asker)
{
    (void)what;
    struct exchange *exchange = asker;
    if (recv(socket, &(char){0}, 1, MSG_PEEK) > 0) // its next request
        return;
    workers_forget(exchange->server->workers, exchange);
    SCOPED(error)
    struct error *error =
        error_new(ERROR_USAGE, "the connection was closed; keep it open until the answer comes");
    receive_answer(exchange, error, &(struct buffer){0});
}

static struct error *read_body(struct evhttp_request *http, struct request *request)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(http);
    size_t size = evbuffer_get_length(body);
    if (!(request->body = calloc(size + 1, 1)))
        return error_no_memory();
    evbuffer_remove(body, request->body, size);
    return strlen(request->body) == size
               ? NULL
               : error_new(ERROR_USAGE, "the body holds a NUL; send it as UTF-8");
}

static struct error *hand_to_workers(struct server *server, struct evhttp_request *http,
                                     const struct route *route, struct request **request)
{
    struct error *error = route->class == ROUTE_QUERY ? read_body(http, *request) : NULL;
    if (error)
        return error;
    int socket =
        bufferevent_getfd(evhttp_connection_get_bufferevent(evhttp_request_get_connection(http)));
    SCOPED(memory) struct exchange *exchange = malloc(sizeof(*exchange));
    struct event *hangup =
        exchange ? event_new(server->loop, socket, EV_READ, notice_hangup, exchange) : NULL;
    if (!hangup)
        return error_no_memory();
    event_add(hangup, NULL);
    *exchange = (struct exchange){server, http, hangup, answer_type_for(*request)};
    workers_ask(server->workers, route, TAKE(*request), TAKE(exchange));
    return NULL;
}

/** Refuses it if not. */
static bool has_method(struct evhttp_request *http, bool is_posted)
{
    if (evhttp_request_get_command(http) &
        (is_posted ? EVHTTP_REQ_POST : EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))
        return true;
    add_header(http, "Allow", is_posted ? "POST" : "GET, HEAD");
    refuse(http, HTTP_BADMETHOD, is_posted ? "use POST for this path" : "use GET for this path");
    return false;
}

static struct error *serve_api(struct server *server, struct evhttp_request *http,
                               struct request **request)
{
    const struct route *route;
    struct error *error = route_find(*request, &route);
    if (error || !has_method(http, route->class == ROUTE_QUERY))
        return error;
    if (route->class != ROUTE_INSTANT && !server->viewing->run_count)
        return error_new(ERROR_BUSY, "%s",
                         server->viewing->failure
                             ?: "the trace is being read; ask again when status is ready");
    return hand_to_workers(server, http, route, request);
}

static void serve_page(struct evhttp_request *http)
{
    char policy[1024];
    snprintf(policy, sizeof(policy), "%s; connect-src 'self'; frame-ancestors 'none'",
             page_policy());
    if (has_method(http, false))
        reply_under_policy(http, HTTP_OK, "text/html; charset=utf-8", policy, page_html(),
                           strlen(page_html()));
}

static const char *bearer_token(struct evhttp_request *http)
{
    static const char scheme[] = "Bearer ";
    const char *value = header(http, "Authorization");
    return value && strncasecmp(value, scheme, strlen(scheme)) == 0 ? value + strlen(scheme) : NULL;
}

static struct error *serve_path(struct server *server, struct evhttp_request *http)
{
    const char *target = evhttp_request_get_uri(http);
    bool is_api = starts_with(target, API_PREFIX);
    SCOPED(request) struct request *request = NULL;
    struct error *error = request_parse(target + (is_api ? strlen(API_PREFIX) : 0), &request);
    if (error)
        return error;
    if (!is_api && strcmp(request->route, "/healthz") == 0) {
        reply(http, HTTP_OK, TEXT_TYPE, "ok\n", strlen("ok\n"));
        return NULL;
    }
    if (!guard_allows_token(&server->guard, bearer_token(http) ?: request->token)) {
        refuse(
            http, STATUS_UNAUTHORIZED,
            "the token is missing or out of date; open the whole URL that 'gputap view' printed");
        return NULL;
    }
    server->was_asked = true;
    if (is_api)
        return serve_api(server, http, &request);
    if (strcmp(request->route, "/") != 0)
        return error_new(ERROR_NOT_FOUND, "there is no such path; the page is at / and the API "
                                          "under " API_PREFIX);
    serve_page(http);
    return NULL;
}

static void serve(struct evhttp_request *http, void *argument)
{
    struct server *server = argument;
    SCOPED(error) struct error *error = NULL;
    if (!guard_allows_host(&server->guard, header(http, "Host")))
        refuse(http, STATUS_FORBIDDEN,
               "the server does not go by that host name; use the one in the URL that 'gputap "
               "view' printed, or give this one to --listen");
    else if (!guard_allows_origin(header(http, "Origin"), header(http, "Host")))
        refuse(http, STATUS_FORBIDDEN, "other sites may not ask; use the server's own page");
    else if ((error = serve_path(server, http)))
        reply_with_error(http, error);
}

static void stop(int number, short what, void *loop)
{
    (void)number, (void)what;
    event_base_loopbreak(loop);
}

static void stop_if_failed(int fd, short what, void *argument)
{
    (void)fd, (void)what;
    struct server *server = argument;
    if (!server->viewing->failure)
        return;
    server->failed_at = server->failed_at ?: clock_now();
    if (!server->was_asked || clock_now() - server->failed_at > TIME_TO_TELL)
        event_base_loopbreak(server->loop);
}

static bool watch_endings(struct server *server)
{
    struct event_base *loop = server->loop;
    struct event *interrupt = evsignal_new(loop, SIGINT, stop, loop);
    struct event *terminate = evsignal_new(loop, SIGTERM, stop, loop);
    struct event *check = event_new(loop, -1, EV_PERSIST, stop_if_failed, server);
    return interrupt && terminate && check && event_add(interrupt, NULL) == 0 &&
           event_add(terminate, NULL) == 0 &&
           event_add(check, &(struct timeval){.tv_usec = 100000}) == 0;
}

static void make_url(struct server *server, const char *name, const struct address *bound)
{
    char site[ADDRESS_URL_SIZE];
    snprintf(server->url, sizeof(server->url), "%s/?token=%s",
             address_url("http", name, bound, site), server->guard.token);
}

struct error *server_open(const struct address *address, struct viewing *viewing,
                          struct server **out)
{
    SCOPED(memory) struct server *server = calloc(1, sizeof(*server));
    if (!server || !(server->loop = event_base_new()) || !watch_endings(server))
        return error_no_memory();
    server->viewing = viewing;
    SCOPED(fd) int listener = -1;
    struct address bound;
    struct error *error;
    if ((error = address_listen("--listen", address, &listener, &bound)) ||
        (error = guard_init(&server->guard, address->host, &bound)) ||
        (error = workers_start(server->loop, viewing, receive_answer, &server->workers)) ||
        (error = http_door_open(server->loop, take_fd(&listener), limits, &server->door)))
        return error;
    struct evhttp *http = http_door_server(server->door);
    evhttp_set_flags(http, EVHTTP_SERVER_LINGERING_CLOSE);
    evhttp_set_gencb(http, serve, server);
    signal(SIGPIPE, SIG_IGN);
    make_url(server, address->host, &bound);
    *out = TAKE(server);
    return NULL;
}

const char *server_url(const struct server *server)
{
    return server->url;
}

bool server_is_loopback(const struct server *server)
{
    return server->guard.is_loopback;
}

void server_run(struct server *server)
{
    event_base_dispatch(server->loop);
}
