// Keeps the GPUs' metrics and, on request, serves them and the processes' over HTTP.
#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/eventfd.h>

#include "base/address.h"
#include "base/errand.h"
#include "base/http_door.h"
#include "watch/part.h"
#include "watch/prometheus.h"

static const struct http_limits limits = {
    .header_bytes = 8192, .connections = 64, .idle_seconds = 30};

struct metrics {
    struct gauge_board board;
    struct errand *gauges, *server;
    struct event_base *loop;
    struct http_door *door;
    int stop_signal;
};

static void answer(struct evhttp_request *request, void *context)
{
    struct metrics *metrics = context;
    SCOPED(buffer) struct buffer text = {0};
    prometheus_write(&metrics->board, &text);
    if (text.failed ||
        evbuffer_add(evhttp_request_get_output_buffer(request), text.data, text.size))
        return evhttp_send_error(request, HTTP_INTERNAL, NULL);
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      PROMETHEUS_CONTENT_TYPE);
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void end_loop(evutil_socket_t fd, short events, void *loop)
{
    (void)fd, (void)events;
    event_base_loopbreak(loop);
}

static void serve(void *loop)
{
    event_base_dispatch(loop);
}

static struct error *start_server(struct metrics *metrics, const struct watch_options *options)
{
    SCOPED(fd) int listener = -1;
    struct address bound;
    struct error *error = address_listen("--metrics", &options->metrics, &listener, &bound);
    if (error)
        return error;
    if ((metrics->stop_signal = eventfd(0, EFD_CLOEXEC)) < 0 ||
        !(metrics->loop = event_base_new()) ||
        event_base_once(metrics->loop, metrics->stop_signal, EV_READ, end_loop, metrics->loop,
                        NULL))
        return error_no_memory();
    if ((error = http_door_open(metrics->loop, take_fd(&listener), limits, &metrics->door)))
        return error;
    struct evhttp *http = http_door_server(metrics->door);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
    if (evhttp_set_cb(http, "/metrics", answer, metrics) ||
        !(metrics->server = errand_start(serve, metrics->loop)))
        return error_no_memory();
    char site[ADDRESS_URL_SIZE];
    options->say("metrics are at %s/metrics", address_url("http", bound.host, &bound, site));
    return NULL;
}

static struct error *check(const struct watch_options *options)
{
    SCOPED(fd) int listener = -1;
    struct address bound;
    return *options->metrics.host
               ? address_listen("--metrics", &options->metrics, &listener, &bound)
               : NULL;
}

static struct error *start(const struct watch_options *options, struct store *store, void **state)
{
    struct metrics *metrics = *state = calloc(1, sizeof(*metrics));
    if (!metrics)
        return error_no_memory();
    metrics->stop_signal = -1;
    metrics->board.store = store;
    pthread_mutex_init(&metrics->board.lock, NULL);
    struct error *error = *options->metrics.host ? start_server(metrics, options) : NULL;
    if (error)
        return error;
    return (metrics->gauges = errand_start(gauges_keep, &metrics->board)) ? NULL
                                                                          : error_no_memory();
}

static void add(void *state, struct watched *watched)
{
    struct gauge_board *board = &((struct metrics *)state)->board;
    pthread_mutex_lock(&board->lock);
    if (vector_push(&board->processes, watched))
        watched_hold(watched);
    pthread_mutex_unlock(&board->lock);
}

static void let_go(struct gauge_board *board, bool of_all)
{
    pthread_mutex_lock(&board->lock);
    for (size_t i = board->processes.count; i-- > 0;) {
        if (!of_all && !board->processes.items[i]->has_ended)
            continue;
        watched_release(board->processes.items[i]);
        board->processes.items[i] = board->processes.items[--board->processes.count];
    }
    pthread_mutex_unlock(&board->lock);
}

static void tick(void *state)
{
    let_go(&((struct metrics *)state)->board, false);
}

static bool stop(void *state, int64_t deadline)
{
    struct metrics *metrics = state;
    metrics->board.stops = true;
    if (metrics->server &&
        (eventfd_write(metrics->stop_signal, 1) || !errand_finish(metrics->server, deadline)))
        return false;
    if (metrics->gauges && !errand_finish(metrics->gauges, deadline))
        return false;
    let_go(&metrics->board, true);
    vector_free(&metrics->board.processes);
    http_door_close(metrics->door);
    if (metrics->loop)
        event_base_free(metrics->loop);
    scoped_fd(&metrics->stop_signal);
    free(metrics);
    return true;
}

const struct watch_part metrics_part = {start, add, tick, stop, check};
