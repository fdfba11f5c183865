#include "console/http/connections.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/http_door.h"
#include "base/map.h"
#include "console/http/metrics.h"
#include "console/http/tls.h"

#define IDLE_TIME (120 * SECOND)
#define SMALL_REQUEST (64 << 10)     // a larger one is read only while it has a turn
#define MOST_REQUEST (2 * PART_SIZE) // on the wire

enum phase {
    PHASE_IDLE,
    PHASE_RECEIVING,
    PHASE_WORKING,
    PHASE_SENDING,
};

struct connection {
    struct bufferevent *stream;
    struct evhttp_connection *http;
    struct event *deadline;
    enum phase phase;
    size_t received; // since its last request was whole
    size_t request_size;
    bool is_trusted, has_turn;
    struct turns *turns; // that it has one of, or waits for
    TAILQ_ENTRY(connection) among_strangers, in_line;
    void (*gone)(void *owner);
    void *owner;
};

struct turns {
    size_t free;
    TAILQ_HEAD(, connection) line;
};

static const struct serve_options *options;
static struct map by_http;
static size_t busy_count;
static TAILQ_HEAD(, connection) strangers = TAILQ_HEAD_INITIALIZER(strangers); // oldest first
static struct turns trusted_turns = {32, TAILQ_HEAD_INITIALIZER(trusted_turns.line)},
                    strangers_turns = {16, TAILQ_HEAD_INITIALIZER(strangers_turns.line)};

static bool is_busy(const struct connection *connection)
{
    return connection->is_trusted && connection->phase != PHASE_IDLE;
}

/** Without `time`, the phase may last for ever. */
static void enter(struct connection *connection, enum phase phase, int64_t time)
{
    busy_count -= is_busy(connection);
    connection->phase = phase;
    busy_count += is_busy(connection);
    if (time)
        event_add(connection->deadline, &(struct timeval){time / SECOND, time % SECOND / 1000});
    else
        event_del(connection->deadline);
}

static void give_turns(struct turns *turns)
{
    for (struct connection *next; turns->free && (next = TAILQ_FIRST(&turns->line));) {
        TAILQ_REMOVE(&turns->line, next, in_line);
        turns->free--;
        next->has_turn = true;
        if (next->phase != PHASE_RECEIVING)
            continue;
        enter(next, PHASE_RECEIVING, options->request_timeout);
        bufferevent_enable(next->stream, EV_READ);
    }
}

static void end_turn(struct connection *connection)
{
    struct turns *turns = TAKE(connection->turns);
    if (!turns)
        return;
    if (connection->has_turn)
        turns->free++;
    else
        TAILQ_REMOVE(&turns->line, connection, in_line);
    connection->has_turn = false;
    give_turns(turns);
}

static void await_turn(struct connection *connection)
{
    if (!connection->turns && connection->phase == PHASE_RECEIVING) {
        struct turns *turns = connection->is_trusted ? &trusted_turns : &strangers_turns;
        connection->turns = turns;
        connection->has_turn = turns->free;
        if (connection->has_turn) {
            turns->free--;
            return;
        }
        TAILQ_INSERT_TAIL(&turns->line, connection, in_line);
        if (connection->is_trusted)
            enter(connection, PHASE_RECEIVING, 0);
    }
    bufferevent_disable(connection->stream, EV_READ);
}

static void count_bytes(struct evbuffer *input, const struct evbuffer_cb_info *change,
                        void *watched)
{
    (void)input;
    struct connection *connection = watched;
    if (!change->n_added)
        return;
    connection->received += change->n_added;
    if (connection->phase == PHASE_IDLE)
        enter(connection, PHASE_RECEIVING, options->request_timeout);
    if (connection->received > MOST_REQUEST)
        event_active(connection->deadline, EV_TIMEOUT, 0);
    else if (connection->received > SMALL_REQUEST && !connection->has_turn)
        await_turn(connection);
}

static void forget(struct evhttp_connection *http, void *watched)
{
    SCOPED(memory) struct connection *connection = watched;
    if (connection->gone)
        connection->gone(connection->owner);
    evbuffer_remove_cb(bufferevent_get_input(connection->stream), count_bytes, connection);
    end_turn(connection);
    busy_count -= is_busy(connection);
    if (!connection->is_trusted)
        TAILQ_REMOVE(&strangers, connection, among_strangers);
    event_free(connection->deadline);
    map_remove(&by_http, (uintptr_t)http);
    http_counts.connections = by_http.count;
}

void connection_close(struct connection *connection)
{
    evhttp_connection_free(connection->http);
}

static void time_out(int fd, short what, void *watched)
{
    (void)fd, (void)what;
    struct connection *connection = watched;
    http_counts.dropped += connection->phase != PHASE_IDLE;
    connection_close(connection);
}

/** Only a stranger gives way. */
static bool make_room(void)
{
    if (by_http.count < options->most_connections)
        return true;
    http_counts.dropped++;
    if (TAILQ_EMPTY(&strangers))
        return false;
    connection_close(TAILQ_FIRST(&strangers));
    return true;
}

static bool watch(struct bufferevent *stream, struct evhttp_connection *http)
{
    SCOPED(memory) struct connection *connection = malloc(sizeof(*connection));
    struct event *deadline = evtimer_new(bufferevent_get_base(stream), time_out, connection);
    if (!connection || !deadline || !map_put(&by_http, (uintptr_t)http, (uintptr_t)connection)) {
        if (deadline)
            event_free(deadline);
        return false;
    }
    *connection = (struct connection){stream, http, deadline, .phase = PHASE_IDLE};
    http_counts.connections = by_http.count;
    TAILQ_INSERT_TAIL(&strangers, connection, among_strangers);
    enter(connection, PHASE_RECEIVING, options->request_timeout);
    evhttp_connection_set_closecb(http, forget, connection);
    return evbuffer_add_cb(bufferevent_get_input(stream), count_bytes, TAKE(connection));
}

static void adopt(int fd, short what, void *stream)
{
    (void)fd, (void)what;
    struct evhttp_connection *http = http_connection_of(stream);
    if (http && !(make_room() && watch(stream, http)))
        evhttp_connection_free(http);
    bufferevent_decref(stream);
}

static struct bufferevent *make_stream(struct event_base *loop, void *unused)
{
    (void)unused;
    struct bufferevent *stream = options->key_file
                                     ? tls_accept(loop)
                                     : bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);
    if (stream && event_base_once(loop, -1, EV_TIMEOUT, adopt, stream, NULL) == 0) {
        bufferevent_incref(stream);
        bufferevent_set_max_single_write(stream, 256 << 10);
    }
    return stream;
}

void connections_watch(struct evhttp *http, const struct serve_options *given)
{
    options = given;
    evhttp_set_bevcb(http, make_stream, NULL);
}

struct connection *connection_begin(struct evhttp_request *http, void (*gone)(void *owner),
                                    void *owner)
{
    const uint64_t *found = map_find(&by_http, (uintptr_t)evhttp_request_get_connection(http));
    if (!found)
        return NULL;
    struct connection *connection = (struct connection *)*found;
    connection->gone = gone;
    connection->owner = owner;
    size_t ahead = evbuffer_get_length(bufferevent_get_input(connection->stream));
    connection->request_size = MAX(connection->received, ahead) - ahead;
    connection->received = ahead;
    enter(connection, PHASE_WORKING, 0);
    return connection;
}

size_t connection_request_size(const struct connection *connection)
{
    return connection->request_size;
}

void connection_trust(struct connection *connection)
{
    if (connection->is_trusted)
        return;
    TAILQ_REMOVE(&strangers, connection, among_strangers);
    connection->is_trusted = true;
    busy_count += is_busy(connection);
}

void connection_send(struct connection *connection, size_t size)
{
    end_turn(connection);
    enter(connection, size ? PHASE_SENDING : PHASE_WORKING,
          options->request_timeout * ((size + PART_SIZE - 1) / PART_SIZE));
}

static void become_idle(struct evhttp_request *http, void *watched)
{
    (void)http;
    struct connection *connection = watched;
    enter(connection, PHASE_IDLE, connection->is_trusted ? IDLE_TIME : options->request_timeout);
}

void connection_finish(struct connection *connection, struct evhttp_request *http, size_t size)
{
    connection->gone = NULL;
    connection_send(connection, MAX(size, 1));
    evhttp_request_set_on_complete_cb(http, become_idle, connection);
}

bool connections_are_idle(void)
{
    return !busy_count;
}
