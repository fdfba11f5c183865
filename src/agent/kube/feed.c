#include "agent/kube/feed.h"

#include <errno.h>
#include <pthread.h>

#include "agent/kube/events.h"
#include "base/clock.h"
#include "base/http_client.h"
#include "base/proc.h"
#include "base/random.h"
#include "base/thread.h"

#define SHORTEST_WATCH (300 * SECOND)
#define LONGEST_SILENCE (2 * SHORTEST_WATCH + 30 * SECOND)
#define SHORTEST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (16 * SECOND)
#define STEADY_TIME (60 * SECOND)
#define NAP (100 * MILLISECOND)
#define PAGE_OBJECTS 64
#define MOST_PAGES 20000
#define LONGEST_REFUSAL (64 << 10)

struct feed {
    struct feed_source source;
    struct feed_listener listener;
    struct http_client *client;
    struct events events;
    pthread_t thread;
    _Atomic bool is_cancelled;
};

/** Up to twice as long, so that a fleet's agents do not all ask at once. */
static int64_t scattered(int64_t duration)
{
    return duration + random_number() % duration;
}

static void rest(const struct feed *feed, int64_t duration)
{
    for (int64_t end = clock_now() + scattered(duration); clock_now() < end && !feed->is_cancelled;)
        clock_sleep(NAP);
}

static struct error *refusal(const struct feed *feed, const struct http_answer *answer)
{
    SCOPED(json_t) json_t *status = json_loadb((char *)answer->body.data, answer->body.size, 0, 0);
    const char *message = json_text(status, "message") ?: "no reason given";
    if (answer->status == 401)
        return error_new(ERROR_PERMISSION, "the token was refused; check --kube-token-file");
    if (answer->status == 403)
        return error_new(ERROR_PERMISSION, "%.300s; grant the agent list and watch on %s", message,
                         feed->source.resource);
    return error_new(ERROR_FAILED, "status %ld: %.300s", answer->status, message);
}

// The token is read each time, since the kubelet replaces it before it expires.
static struct error *ask(struct feed *feed, struct buffer *query, struct http_request request)
{
    const struct feed_source *source = &feed->source;
    SCOPED(memory) char *token = NULL;
    if (source->token_file && !(token = proc_read(NULL, "%s", source->token_file)))
        return error_os(errno, "cannot read %s", source->token_file);
    if (token)
        token[strcspn(token, " \r\n")] = '\0';
    SCOPED(buffer) struct buffer url = {0};
    buffer_printf(&url, "%s/api/v1/%s?fieldSelector=%s%%3D", source->url, source->resource,
                  source->field);
    http_escape(&url, source->value);
    buffer_text(&url, buffer_string(query));
    request.url = buffer_string(&url);
    if (url.failed || query->failed)
        return error_no_memory();
    request.bearer = token;
    request.ca_file = source->ca_file;
    request.is_cancelled = &feed->is_cancelled;
    request.most_bytes = LONGEST_REFUSAL; // other answers go to `take`
    request.context = &feed->events;
    events_reset(&feed->events);
    SCOPED(http_answer) struct http_answer answer = {0};
    struct error *error = http_ask(feed->client, &request, &answer);
    feed->events.has_expired |= answer.status == 410;
    return error ?: answer.status == 200 ? NULL : refusal(feed, &answer);
}

static bool take_page(void *context, const void *data, size_t size)
{
    struct buffer *page = &((struct events *)context)->unread;
    buffer_append(page, data, size);
    return !page->failed && page->size <= EVENTS_MOST_BYTES;
}

// Version 0 comes from the API server's cache, by its index of nodes, and in one piece. Pages may
// cost it a pass over the whole cluster's pods, so they are for when that piece is too large.
static struct error *list(struct feed *feed)
{
    SCOPED(memory) char *next = NULL;
    feed->listener.begin_list(feed->listener.context);
    for (int limit = 0, pages = 1;; pages++) {
        SCOPED(buffer) struct buffer query = {0};
        if (limit)
            buffer_printf(&query, "&limit=%d&continue=", limit);
        else
            buffer_text(&query, "&resourceVersion=0");
        http_escape(&query, next ?: "");
        struct error *error = ask(feed, &query, (struct http_request){.take = take_page});
        if (events_is_too_large(&feed->events.unread)) {
            error_free(error);
            if (limit == 1)
                return error_new(ERROR_FORMAT, "one object is too large to be Kubernetes's; "
                                               "check --kube-api");
            limit = limit ? limit / 4 : PAGE_OBJECTS;
            continue;
        }
        free(TAKE(next));
        error = error ?: events_read_page(&feed->events, &next);
        if (error)
            return error;
        if (!next)
            break;
        if (pages >= MOST_PAGES)
            return error_new(ERROR_FORMAT, "its list has over %d pages; check --kube-api",
                             MOST_PAGES);
        limit = limit ?: PAGE_OBJECTS;
    }
    feed->listener.end_list(feed->listener.context);
    return NULL;
}

/** Without an error if the API server has forgotten the version, which is routine. */
static struct error *watch(struct feed *feed)
{
    struct events *events = &feed->events;
    while (!feed->is_cancelled) {
        SCOPED(buffer) struct buffer query = {0};
        buffer_printf(&query,
                      "&watch=1&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=",
                      (int)(scattered(SHORTEST_WATCH) / SECOND));
        http_escape(&query, events->version);
        SCOPED(error)
        struct error *error = ask(
            feed, &query, (struct http_request){.take = events_take, .patience = LONGEST_SILENCE});
        if (events->has_expired || events->error)
            return TAKE(events->error);
        if (error)
            return TAKE(error);
        rest(feed, SHORTEST_PAUSE);
    }
    return NULL;
}

static void *follow(void *context)
{
    struct feed *feed = context;
    for (int64_t pause = SHORTEST_PAUSE; !feed->is_cancelled;) {
        int64_t start = clock_now();
        SCOPED(error) struct error *error = list(feed) ?: watch(feed);
        if (error)
            feed->listener.fail(feed->listener.context, error->message);
        if (clock_now() - start > STEADY_TIME)
            pause = SHORTEST_PAUSE;
        rest(feed, pause);
        pause = MIN(2 * pause, LONGEST_PAUSE);
    }
    return NULL;
}

struct error *feed_start(const struct feed_source *source, const struct feed_listener *listener,
                         struct feed **out)
{
    SCOPED(http_client) struct http_client *client = NULL;
    struct error *error = http_client_open(&client);
    if (error)
        return error;
    SCOPED(memory) struct feed *feed = malloc(sizeof(*feed));
    if (!feed)
        return error_no_memory();
    *feed = (struct feed){*source, *listener, client, .events.listener = &feed->listener};
    int failure = thread_start(&feed->thread, follow, feed);
    if (failure)
        return error_os(failure, "cannot start a thread");
    client = NULL;
    *out = TAKE(feed);
    return NULL;
}

void feed_cancel(struct feed *feed)
{
    if (feed)
        feed->is_cancelled = true;
}

void feed_close(struct feed *feed)
{
    if (!feed)
        return;
    feed_cancel(feed);
    pthread_join(feed->thread, NULL);
    http_client_close(feed->client);
    events_reset(&feed->events);
    free(feed);
}
