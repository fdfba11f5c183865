#include "server/asker.h"

#include <sys/socket.h>

struct asker {
    struct workers *workers;
    struct event *hangup;
};

struct packet {
    struct msghdr message;
    _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *packet_of(struct packet *packet, struct iovec *parts, size_t count)
{
    *packet = (struct packet){.message = {.msg_iov = parts,
                                          .msg_iovlen = count,
                                          .msg_control = packet->rights,
                                          .msg_controllen = sizeof(packet->rights)}};
    return &packet->message;
}

bool asker_send(int socket, struct iovec *parts, size_t count, int answer)
{
    struct packet packet;
    struct msghdr *message = packet_of(&packet, parts, count);
    struct cmsghdr *rights = CMSG_FIRSTHDR(message);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &answer, sizeof(int));
    return sendmsg(socket, message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

int asker_fd(const struct asker *asker)
{
    return event_get_fd(asker->hangup);
}

void asker_dismiss(struct asker *asker)
{
    SCOPED(fd) int fd = asker_fd(asker);
    event_free(asker->hangup);
    free(asker);
}

static void notice_hangup(int fd, short what, void *context)
{
    (void)fd, (void)what;
    struct asker *asker = context;
    workers_forget(asker->workers, asker);
    asker_dismiss(asker);
}

size_t asker_receive(int socket, struct iovec room, struct event_base *loop,
                     struct workers *workers, struct asker **out)
{
    *out = NULL;
    struct packet packet;
    struct msghdr *message = packet_of(&packet, &room, 1);
    ssize_t size = recvmsg(socket, message, MSG_CMSG_CLOEXEC);
    if (size <= 0 || !CMSG_FIRSTHDR(message))
        return 0;
    SCOPED(fd) int fd = -1;
    memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(message)), sizeof(int));
    SCOPED(memory) struct asker *asker = malloc(sizeof(*asker));
    if (!asker || !(asker->hangup = event_new(loop, fd, EV_READ, notice_hangup, asker)))
        return size;
    take_fd(&fd);
    asker->workers = workers;
    event_add(asker->hangup, NULL);
    *out = TAKE(asker);
    return size;
}
