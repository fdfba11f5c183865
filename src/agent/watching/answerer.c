#include "agent/watching/answerer.h"

#include <sys/socket.h>
#include <zstd.h>

#include "console/plans/questions.h"
#include "console/store/blobs.h"
#include "server/asker.h"
#include "server/shelf.h"

#define IDLE_SECONDS 600

struct answerer {
    struct event_base *loop;
    struct workers *workers;
};

static bool pack(int status, const void *data, size_t size, struct buffer *out)
{
    out->size = 0;
    buffer_printf(out, "%d", status);
    size_t room = MIN(ZSTD_compressBound(size), PART_SIZE);
    uint8_t *frame = size <= ANSWER_MOST_BYTES ? buffer_room(out, room) : NULL;
    size_t packed = frame ? ZSTD_compress(frame, room, data, size, 3) : 0;
    out->size += ZSTD_isError(packed) ? 0 : packed;
    return out->size > STATUS_DIGITS;
}

void answer_pack(const struct error *error, const struct buffer *body, struct buffer *out)
{
    static const char too_large[] = "the answer is too large to relay; choose a shorter range";
    if (error)
        pack(answer_status_of(error), error->message, strlen(error->message), out);
    else if (!pack(200, body->data, body->size, out))
        pack(400, too_large, strlen(too_large), out);
}

bool answerer_send(int socket, const char *target, int answer)
{
    return asker_send(socket, &(struct iovec){(char *)target, strlen(target) + 1}, 1, answer);
}

static void reply(void *context, const struct error *error, const struct buffer *body)
{
    struct asker *asker = context;
    SCOPED(buffer) struct buffer answer = {0};
    answer_pack(error, body, &answer);
    send(asker_fd(asker), answer.data, answer.size, MSG_NOSIGNAL);
    asker_dismiss(asker);
}

static void take_question(int socket, short what, void *context)
{
    struct answerer *answerer = context;
    char target[QUESTION_MOST_BYTES + 1] = "";
    struct asker *asker = NULL;
    if (!(what & EV_READ) || !asker_receive(socket, (struct iovec){target, QUESTION_MOST_BYTES},
                                            answerer->loop, answerer->workers, &asker))
        return (void)event_base_loopbreak(answerer->loop);
    if (!asker)
        return;
    SCOPED(request) struct request *request = NULL;
    const struct route *route = NULL;
    SCOPED(error)
    struct error *error = request_parse(target, &request) ?: question_route(request, &route);
    if (error)
        reply(asker, error, NULL);
    else
        workers_ask(answerer->workers, route, TAKE(request), asker);
}

struct error *answerer_run(const char *store, const char *name)
{
    // Threads use these until the process ends.
    static struct viewing viewing;
    static struct answerer answerer;
    static struct event *asked;
    viewing.name = name;
    if (!(answerer.loop = event_base_new()))
        return error_no_memory();
    struct error *error = shelf_open(store, &(struct part_request){0}, &viewing)
                              ?: workers_start(answerer.loop, &viewing, reply, &answerer.workers);
    if (error)
        return error;
    asked =
        event_new(answerer.loop, ANSWERER_SOCKET, EV_READ | EV_PERSIST, take_question, &answerer);
    if (!asked || event_add(asked, &(struct timeval){.tv_sec = IDLE_SECONDS}) != 0)
        return error_new(ERROR_USAGE, "only an agent can ask; use 'gputap view' on the store");
    event_base_dispatch(answerer.loop);
    return NULL;
}
