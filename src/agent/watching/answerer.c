#include "agent/watching/answerer.h"

#include <sys/socket.h>
#include <zstd.h>

#include "console/plans/questions.h"
#include "console/store/blobs.h"
#include "server/shelf.h"
#include "server/workers.h"

#define IDLE_SECONDS 600

struct answerer {
    struct event_base *loop;
    struct workers *workers;
};

struct asker {
    struct workers *workers;
    struct event *hangup;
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
        pack(error->code == ERROR_USAGE       ? 400
             : error->code == ERROR_NOT_FOUND ? 404
             : error->code == ERROR_BUSY      ? 503
                                              : 500,
             error->message, strlen(error->message), out);
    else if (!pack(200, body->data, body->size, out))
        pack(400, too_large, strlen(too_large), out);
}

struct packet {
    struct msghdr message;
    struct iovec text;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *packet_of(struct packet *packet, const char *text, size_t size)
{
    *packet = (struct packet){.message = {.msg_iov = &packet->text,
                                          .msg_iovlen = 1,
                                          .msg_control = packet->rights,
                                          .msg_controllen = sizeof(packet->rights)},
                              .text = {(void *)text, size}};
    return &packet->message;
}

bool answerer_send(int socket, const char *target, int answer)
{
    struct packet packet;
    struct msghdr *message = packet_of(&packet, target, strlen(target) + 1);
    struct cmsghdr *rights = CMSG_FIRSTHDR(message);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &answer, sizeof(int));
    return sendmsg(socket, message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

static void dismiss(struct asker *asker)
{
    SCOPED(fd) int fd = event_get_fd(asker->hangup);
    event_free(asker->hangup);
    free(asker);
}

static void reply(void *context, const struct error *error, const struct buffer *body)
{
    struct asker *asker = context;
    SCOPED(buffer) struct buffer answer = {0};
    answer_pack(error, body, &answer);
    send(event_get_fd(asker->hangup), answer.data, answer.size, MSG_NOSIGNAL);
    dismiss(asker);
}

static void notice_hangup(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct asker *asker = context;
    workers_forget(asker->workers, asker);
    dismiss(asker);
}

static void take_question(int socket, short what, void *context)
{
    struct answerer *answerer = context;
    char target[QUESTION_MOST_BYTES + 1] = "";
    struct packet packet;
    struct msghdr *message = packet_of(&packet, target, QUESTION_MOST_BYTES);
    if (!(what & EV_READ) || recvmsg(socket, message, MSG_CMSG_CLOEXEC) <= 0 ||
        !CMSG_FIRSTHDR(message))
        return (void)event_base_loopbreak(answerer->loop);
    SCOPED(fd) int fd = -1;
    memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(message)), sizeof(int));
    SCOPED(memory) struct asker *asker = malloc(sizeof(*asker));
    if (!asker || !(asker->hangup = event_new(answerer->loop, fd, EV_READ, notice_hangup, asker)))
        return;
    take_fd(&fd);
    asker->workers = answerer->workers;
    event_add(asker->hangup, NULL);
    SCOPED(request) struct request *request = NULL;
    const struct route *route = NULL;
    SCOPED(error)
    struct error *error = request_parse(target, &request) ?: question_route(request, &route);
    if (error)
        reply(TAKE(asker), error, NULL);
    else
        workers_ask(answerer->workers, route, TAKE(request), TAKE(asker));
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
