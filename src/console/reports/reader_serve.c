// The viewer's API inside a reader, on the threads and cache that `gputap view` has.
#include <errno.h>
#include <sys/socket.h>

#include "console/reports/reader.h"
#include "console/reports/reading.h"
#include "server/asker.h"

// Threads use these until the process ends.
static struct run run;
static struct viewing viewing = {.runs = &run, .run_count = 1};
static struct workers *workers;

static void send_answer(void *asker, const struct error *error, const struct buffer *answer)
{
    struct answer_head head = {error != NULL, error ? error->code : 0,
                               error ? strlen(error->message) : answer->size};
    if (send(asker_fd(asker), &head, sizeof(head), 0) > 0)
        send(asker_fd(asker), error ? (void *)error->message : answer->data, head.size, 0);
    asker_dismiss(asker);
}

static struct error *ask(const char *target, const char *body, struct asker *asker)
{
    SCOPED(request) struct request *request = NULL;
    const struct route *route;
    struct error *error = request_parse(target, &request) ?: route_find(request, &route);
    if (error)
        return error;
    if (route->class == ROUTE_QUERY && !(request->body = strdup(body)))
        return error_no_memory();
    workers_ask(workers, route, TAKE(request), asker);
    return NULL;
}

static void take_question(int server, short what, void *loop)
{
    (void)what;
    static char question[MOST_QUESTION_BYTES + 2];
    struct asker *asker;
    size_t size =
        asker_receive(server, (struct iovec){question, MOST_QUESTION_BYTES}, loop, workers, &asker);
    if (!asker)
        return;
    question[size] = question[size + 1] = 0;
    SCOPED(error) struct error *error = ask(question, question + strlen(question) + 1, asker);
    if (error)
        send_answer(asker, error, NULL);
}

struct error *reader_serve(const struct trace *trace, const char *name)
{
    run = (struct run){.name = name, .trace = trace};
    viewing.name = name;
    struct event_base *loop = event_base_new();
    struct event *questions =
        loop ? event_new(loop, STDIN_FILENO, EV_READ | EV_PERSIST, take_question, loop) : NULL;
    if (!questions || event_add(questions, NULL) != 0)
        return error_no_memory();
    struct error *error = timeline_open(trace, (struct timeline_progress){0}, &run.timeline)
                              ?: workers_start(loop, &viewing, send_answer, &workers);
    if (error)
        return error;
    if (send(STDIN_FILENO, "", 1, 0) == 1)
        event_base_dispatch(loop);
    return error_os(errno, "cannot hear the server");
}
