#include "console/http/exchange.h"

#include <event2/bufferevent.h>
#include <poll.h>

#include "base/clock.h"
#include "console/http/connections.h"
#include "console/http/headers.h"
#include "console/http/lanes.h"
#include "console/http/metrics.h"
#include "console/http/parking.h"

static struct console *console;
static const struct serve_options *options;
static size_t under_way;

size_t exchanges_under_way(void)
{
    return under_way;
}

static void exchange_free(struct exchange *exchange)
{
    if (exchange->hangup)
        event_free(exchange->hangup);
    if (exchange->alarm)
        event_free(exchange->alarm);
    if (exchange->input)
        evbuffer_free(exchange->input);
    reply_clear(&exchange->reply);
    identity_clear(&exchange->identity);
    match_free(&exchange->match);
    request_free(exchange->query);
    json_decref(exchange->call.body);
    free(exchange->parking.key);
    free(exchange->target);
    free(exchange->bearer);
    free(exchange->session);
    free(exchange->csrf_token);
    free(exchange);
    under_way--;
}

static void notice_closing(void *owner)
{
    struct exchange *exchange = owner;
    if (!evhttp_request_get_connection(exchange->http)) // evhttp has left it to us
        evhttp_request_free(exchange->http);
    exchange->http = NULL;
    exchange->connection = NULL;
    if (exchange->hangup)
        event_del(exchange->hangup);
    if (exchange->is_sending || parking_leave(exchange))
        exchange_free(exchange);
}

/** evhttp does not read while a request waits, so it would not notice that the client left. */
static void notice_hangup(int socket, short what, void *owner)
{
    (void)what;
    struct exchange *exchange = owner;
    // Bytes are its next request or, under TLS, its farewell.
    if (!options->key_file && !poll(&(struct pollfd){socket, POLLRDHUP, 0}, 1, 0))
        return;
    exchange->query->abandoned = true;
    if (exchange->was_parked)
        connection_close(exchange->connection);
}

static void end_waiting(int fd, short what, void *owner)
{
    (void)fd, (void)what;
    if (parking_leave(owner))
        lanes_resume(owner);
}

static void free_data(const void *data, size_t size, void *unused)
{
    (void)size, (void)unused;
    free((void *)data);
}

/** Without a copy. */
static bool move_body(struct buffer *body, struct evbuffer *to)
{
    if (!body->size)
        return true;
    if (evbuffer_add_reference(to, body->data, body->size, free_data, NULL) != 0)
        return false;
    *body = (struct buffer){0};
    return true;
}

static void begin_answer(struct exchange *exchange)
{
    if (exchange->hangup)
        event_del(exchange->hangup);
    headers_write(exchange);
    metrics_count(exchange);
}

static bool is_head(const struct exchange *exchange)
{
    return evhttp_request_get_command(exchange->http) == EVHTTP_REQ_HEAD;
}

static void send_whole(struct exchange *exchange)
{
    struct evhttp_request *http = exchange->http;
    struct reply *reply = &exchange->reply;
    begin_answer(exchange);
    connection_finish(exchange->connection, http, reply->body.size);
    if (!is_head(exchange) && !move_body(&reply->body, evhttp_request_get_output_buffer(http)))
        reply->status = HTTP_INTERNAL;
    evhttp_send_reply(http, reply->status, NULL, NULL);
    exchange_free(exchange);
}

static void read_next_piece(struct evhttp_connection *http, void *owner)
{
    (void)http;
    struct exchange *exchange = owner;
    if (!exchange->is_sending)
        return;
    exchange->is_sending = false;
    connection_send(exchange->connection, 0);
    lanes_resume(exchange);
}

static void send_piece(struct exchange *exchange)
{
    struct evhttp_request *http = exchange->http;
    struct reply *reply = &exchange->reply;
    struct evbuffer *piece = evhttp_request_get_output_buffer(http);
    size_t size = reply->body.size;
    if (!reply->has_begun) {
        reply->has_begun = true;
        exchange->lane = LANE_PEOPLE_SLOW;
        begin_answer(exchange);
        evhttp_send_reply_start(http, HTTP_OK, NULL);
    }
    exchange->is_sending = true;
    if (reply->has_failed || !move_body(&reply->body, piece)) {
        connection_close(exchange->connection); // so that the client sees it cut short
    } else if (size) {
        connection_send(exchange->connection, size);
        evhttp_send_reply_chunk_with_cb(http, piece, read_next_piece, exchange);
    } else {
        connection_finish(exchange->connection, http, 0);
        evhttp_send_reply_end(http);
        exchange_free(exchange);
    }
}

static void park(struct exchange *exchange)
{
    int64_t left = MAX(exchange->parking.until - clock_now(), 0) + MILLISECOND;
    event_add(exchange->alarm, &(struct timeval){left / SECOND, left % SECOND / MICROSECOND});
    exchange->was_parked = true;
    bool is_abandoned = exchange->query->abandoned;
    struct connection *connection = exchange->connection;
    parking_enter(exchange);
    if (is_abandoned)
        connection_close(connection);
}

void exchange_go_on(struct exchange *exchange)
{
    if (!exchange->http) {
        exchange_free(exchange);
        return;
    }
    if (exchange->identity.token)
        connection_trust(exchange->connection);
    if (exchange->parking.key)
        park(exchange);
    else if (exchange->reply.download.next && !is_head(exchange))
        send_piece(exchange);
    else
        send_whole(exchange);
}

static enum worker_lane lane_of(const struct endpoint *endpoint)
{
    if (!endpoint)
        return LANE_PEOPLE;
    if (endpoint->role == TOKEN_AGENT || endpoint->role == TOKEN_JOIN)
        return endpoint->is_slow ? LANE_AGENTS_SLOW : LANE_AGENTS;
    return endpoint->is_slow ? LANE_PEOPLE_SLOW : LANE_PEOPLE;
}

static struct error *take_request(struct exchange *exchange)
{
    struct evhttp_request *http = exchange->http;
    struct bufferevent *stream =
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(http));
    struct event_base *loop = bufferevent_get_base(stream);
    if (!headers_read(exchange, options) ||
        !(exchange->target = strdup(evhttp_request_get_uri(http))) ||
        !(exchange->input = evbuffer_new()) ||
        evbuffer_add_buffer(exchange->input, evhttp_request_get_input_buffer(http)) != 0 ||
        !(exchange->alarm = evtimer_new(loop, end_waiting, exchange)) ||
        !(exchange->hangup =
              event_new(loop, bufferevent_getfd(stream), EV_READ, notice_hangup, exchange)))
        return error_no_memory();
    router_match(exchange->method, exchange->target, &exchange->match);
    exchange->lane = lane_of(exchange->match.endpoint);
    return request_parse(exchange->target, &exchange->query);
}

static void serve(struct evhttp_request *http, void *unused)
{
    (void)unused;
    struct exchange *exchange = calloc(1, sizeof(*exchange));
    if (!exchange || !(exchange->connection = connection_begin(http, notice_closing, exchange))) {
        free(exchange);
        evhttp_send_error(http, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    under_way++;
    exchange->http = http;
    exchange->came = clock_now();
    exchange->request_size = connection_request_size(exchange->connection);
    exchange->call = (struct call){.console = console, .reply = &exchange->reply};
    TAILQ_INIT(&exchange->reply.headers);
    SCOPED(error) struct error *error = take_request(exchange);
    if (error) {
        exchange_refuse(exchange, error->code == ERROR_USAGE ? HTTP_BADREQUEST : HTTP_INTERNAL,
                        "%s", error->message);
    } else if (!headers_allow_origin(http, options)) {
        exchange_refuse(exchange, STATUS_FORBIDDEN,
                        "other sites may not ask; use the console's own page, or give the server "
                        "its public URL with --behind-proxy");
    } else if (!lanes_add(exchange)) {
        exchange_refuse(exchange, HTTP_SERVUNAVAIL, "too many requests are waiting; ask again");
    } else {
        event_add(exchange->hangup, NULL);
        return;
    }
    send_whole(exchange);
}

void exchanges_serve(struct evhttp *http, struct console *served, const struct serve_options *given)
{
    console = served;
    options = given;
    evhttp_set_gencb(http, serve, NULL);
}
