#include "console/http/serve.h"

#include <event2/listener.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/address.h"
#include "base/clock.h"
#include "console/access/rates.h"
#include "console/http/chores.h"
#include "console/http/connections.h"
#include "console/http/lanes.h"
#include "console/http/parking.h"
#include "console/http/tls.h"

#define TIME_TO_FINISH (10 * SECOND)
#define SPARE_DESCRIPTORS 512 // for the stores and for analyses
#define MOST_HEADER_BYTES (32 << 10)

static struct {
    struct console *console;
    struct serve_options *options;
    struct event_base *loop;
    struct evhttp *http;
    struct evhttp_bound_socket *socket;
    struct event *check_end;
    int64_t ends_at;
    char url[300];
} server;

static void end_if_finished(int fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    if (clock_now() > server.ends_at || (connections_are_idle() && !exchanges_under_way()))
        event_base_loopbreak(server.loop);
}

static void begin_ending(int number, short what, void *unused)
{
    (void)number, (void)what, (void)unused;
    if (server.ends_at) {
        event_base_loopbreak(server.loop);
        return;
    }
    server.ends_at = clock_now() + TIME_TO_FINISH;
    server.console->is_ending = true;
    evhttp_del_accept_socket(server.http, TAKE(server.socket));
    parking_wake_all();
    event_add(server.check_end, &(struct timeval){.tv_usec = 10000});
}

static bool watch_signals(void)
{
    struct event *interrupt = evsignal_new(server.loop, SIGINT, begin_ending, NULL);
    struct event *terminate = evsignal_new(server.loop, SIGTERM, begin_ending, NULL);
    server.check_end = event_new(server.loop, -1, EV_PERSIST, end_if_finished, NULL);
    return interrupt && terminate && server.check_end && event_add(interrupt, NULL) == 0 &&
           event_add(terminate, NULL) == 0;
}

static void resume_accepting(int fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    if (server.socket)
        evconnlistener_enable(evhttp_bound_socket_get_listener(server.socket));
}

/** Without descriptors, the listener would stay readable and the loop would spin. */
static void pause_accepting(struct evconnlistener *listener, void *unused)
{
    (void)unused;
    server.console->say("cannot accept a connection: %m");
    if (event_base_once(server.loop, -1, EV_TIMEOUT, resume_accepting, NULL,
                        &(struct timeval){.tv_sec = 1}) == 0)
        evconnlistener_disable(listener);
}

static void fit_descriptors(size_t *most_connections)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    // No higher than needed: children inherit it, and some close every descriptor below it.
    rlim_t wanted = MIN(*most_connections, 1 << 24) + SPARE_DESCRIPTORS;
    limit.rlim_cur = MAX(limit.rlim_cur, MIN(wanted, limit.rlim_max));
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur >= wanted)
        return;
    *most_connections = limit.rlim_cur - MIN(SPARE_DESCRIPTORS, limit.rlim_cur / 2);
    server.console->say("the limit on open files leaves room for %zu connections, two or three "
                        "for each agent; raise it with 'ulimit -n' or LimitNOFILE",
                        *most_connections);
}

struct error *serve_open(struct console *console, struct serve_options *options)
{
    server.console = console;
    server.options = options;
    SCOPED(fd) int listener = -1;
    struct address bound;
    struct error *error = NULL;
    if ((options->key_file &&
         (error = tls_open(console, options->certificate_file, options->key_file))) ||
        (error = address_listen("--listen", &options->address, &listener, &bound)))
        return error;
    if (!host_is_loopback(bound.host) && !options->key_file && !options->proxy_origin)
        return error_new(ERROR_USAGE,
                         "other machines can reach %s, and tokens would travel unencrypted; give "
                         "--tls-cert and --tls-key, or name the proxy that has them with "
                         "--behind-proxy",
                         options->address.host);
    address_url(options->key_file ? "https" : "http", options->address.host, &bound, server.url);
    console->url = options->proxy_origin ?: server.url;
    if (!(server.loop = event_base_new()) || !(server.http = evhttp_new(server.loop)) ||
        !(server.socket = evhttp_accept_socket_with_handle(server.http, take_fd(&listener))))
        return error_no_memory();
    evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(server.socket), pause_accepting);
    return NULL;
}

const char *serve_url(void)
{
    return server.url;
}

struct error *serve_start(void)
{
    signal(SIGPIPE, SIG_IGN);
    fit_descriptors(&server.options->most_connections);
    rates_set(server.options->rate);
    evhttp_set_max_headers_size(server.http, MOST_HEADER_BYTES);
    // What is just over the limit gets our words, and not libevent's.
    evhttp_set_max_body_size(server.http, PART_SIZE + MOST_HEADER_BYTES);
    evhttp_set_allowed_methods(server.http, UINT16_MAX);
    evhttp_set_default_content_type(server.http, NULL);
    connections_watch(server.http, server.options);
    exchanges_serve(server.http, server.console, server.options);
    if (!watch_signals())
        return error_no_memory();
    return lanes_start(server.loop, server.console) ?: chores_start(server.console);
}

void serve_run(void)
{
    event_base_dispatch(server.loop);
}
