// The viewer's API inside a reader, on the threads and cache that `gputap view` has.
#include <errno.h>
#include <sys/socket.h>

#include "console/reports/reader.h"
#include "console/reports/reading.h"
#include "server/workers.h"

// Threads use these until the process ends.
static struct run run;
static struct viewing viewing = {.runs = &run, .run_count = 1};
static struct workers *workers;

/** An asker is the event that waits for its socket to close. */
static void dismiss(struct event *asker)
{
    SCOPED(fd) int socket = event_get_fd(asker);
    event_free(asker);
}

static void send_answer(void *asker, const struct error *error, const struct buffer *answer)
{
    struct answer_head head = {error != NULL, error ? error->code : 0,
                               error ? strlen(error->message) : answer->size};
    if (send(event_get_fd(asker), &head, sizeof(head), 0) > 0)
        send(event_get_fd(asker), error ? (void *)error->message : answer->data, head.size, 0);
    dismiss(asker);
}

static void notice_hangup(int socket, short what, void *asker)
{
    (void)socket, (void)what;
    workers_forget(workers, asker);
    dismiss(asker);
}

static struct error *ask(const char *target, const char *body, struct event *asker)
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
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){question, MOST_QUESTION_BYTES},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    ssize_t size = recvmsg(server, &message, 0);
    const struct cmsghdr *rights = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!rights)
        return;
    question[size] = question[size + 1] = 0;
    SCOPED(fd) int socket = -1;
    memcpy(&socket, CMSG_DATA(rights), sizeof(socket));
    struct event *asker = event_new(loop, socket, EV_READ, notice_hangup, event_self_cbarg());
    if (!asker)
        return;
    socket = -1;
    event_add(asker, NULL);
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
