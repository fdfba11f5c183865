#include "base/http_door.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <sys/queue.h>

#include "base/clock.h"

#define ACCEPT_RETRY (100 * MILLISECOND)

struct guest {
    struct http_door *door;
    struct bufferevent *stream;
    bool is_listed;
    TAILQ_ENTRY(guest) link;
};

struct http_door {
    struct evhttp *http;
    struct http_limits limits;
    TAILQ_HEAD(, guest) guests; // oldest first
    size_t guest_count;
};

static void unlist(struct guest *guest)
{
    if (!guest->is_listed)
        return;
    guest->is_listed = false;
    TAILQ_REMOVE(&guest->door->guests, guest, link);
    guest->door->guest_count--;
}

/** To libevent, and to whoever works on its request, the client then seems to have left. */
static void hang_up(struct guest *guest)
{
    int socket = bufferevent_getfd(guest->stream);
    // Unlike shutdown, this also drops what has arrived.
    if (connect(socket, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) != 0)
        shutdown(socket, SHUT_RDWR);
    unlist(guest);
}

// A watermark would stop the reading too, but libevent spins at one that no request ever clears.
static void check_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *known)
{
    struct guest *guest = known;
    const struct http_limits *limits = &guest->door->limits;
    if (change->n_added &&
        evbuffer_get_length(input) > 4 * limits->header_bytes + limits->body_bytes)
        hang_up(guest);
}

static void forget(struct evhttp_connection *connection, void *known)
{
    (void)connection;
    SCOPED(memory) struct guest *guest = known;
    evbuffer_remove_cb(bufferevent_get_input(guest->stream), check_input, guest);
    unlist(guest);
}

static void adopt(int fd, short what, void *arrived)
{
    (void)fd, (void)what;
    SCOPED(memory) struct guest *guest = arrived;
    struct http_door *door = guest->door;
    struct bufferevent *stream = guest->stream;
    struct evhttp_connection *connection = http_connection_of(stream);
    if (connection && evbuffer_add_cb(bufferevent_get_input(stream), check_input, guest)) {
        if (door->guest_count == door->limits.connections)
            hang_up(TAILQ_FIRST(&door->guests));
        guest->is_listed = true;
        TAILQ_INSERT_TAIL(&door->guests, guest, link);
        door->guest_count++;
        evhttp_connection_set_closecb(connection, forget, TAKE(guest));
    } else if (connection) {
        evhttp_connection_free(connection);
    }
    bufferevent_decref(stream);
}

static struct bufferevent *make_stream(struct event_base *loop, void *door)
{
    SCOPED(memory) struct guest *guest = malloc(sizeof(*guest));
    struct bufferevent *stream =
        guest ? bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE) : NULL;
    if (stream && event_base_once(loop, -1, EV_TIMEOUT, adopt, guest, NULL) == 0) {
        bufferevent_incref(stream);
        *TAKE(guest) = (struct guest){.door = door, .stream = stream};
    }
    return stream;
}

// Out of descriptors, libevent would try again at once, and print a line each time.
static void pause_accepting(struct evconnlistener *listener, void *context)
{
    (void)listener, (void)context;
    clock_sleep(ACCEPT_RETRY);
}

struct error *http_door_open(struct event_base *loop, int listener, struct http_limits limits,
                             struct http_door **out)
{
    SCOPED(fd) int fd = listener;
    SCOPED(http_door) struct http_door *door = calloc(1, sizeof(*door));
    struct evhttp_bound_socket *bound;
    if (!door || !(door->http = evhttp_new(loop)) ||
        !(bound = evhttp_accept_socket_with_handle(door->http, take_fd(&fd))))
        return error_no_memory();
    door->limits = limits;
    TAILQ_INIT(&door->guests);
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), pause_accepting);
    evhttp_set_bevcb(door->http, make_stream, door);
    evhttp_set_max_headers_size(door->http, limits.header_bytes);
    evhttp_set_max_body_size(door->http, limits.body_bytes);
    evhttp_set_timeout(door->http, limits.idle_seconds);
    *out = TAKE(door);
    return NULL;
}

struct evhttp *http_door_server(const struct http_door *door)
{
    return door->http;
}

void http_door_close(struct http_door *door)
{
    if (door && door->http)
        evhttp_free(door->http);
    free(door);
}

struct evhttp_connection *http_connection_of(struct bufferevent *stream)
{
    void *connection = NULL;
    bufferevent_getcb(stream, NULL, NULL, NULL, &connection);
    return connection;
}
