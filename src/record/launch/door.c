#include "record/launch/door.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/random.h"
#include "record/launch/family.h"
#include "wire/launch.h"

#define FIRST_CALLER 2
#define NAP_WITHOUT_FILES (10 * MILLISECOND)

static bool watch(struct door *door, int fd)
{
    return vector_push(&door->polled, (struct pollfd){.fd = fd, .events = POLLIN});
}

struct error *door_open(struct door *door)
{
    *door = (struct door){
        .listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
        .bell = eventfd(0, EFD_CLOEXEC),
    };
    // An abstract name leaves nothing behind, however we end.
    int size = snprintf(door->name, sizeof(door->name), "@gputap-%d-%016" PRIx64, getpid(),
                        random_number());
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, door->name + 1, size - 1);
    if (door->listener < 0 || door->bell < 0 ||
        bind(door->listener, (struct sockaddr *)&address,
             offsetof(struct sockaddr_un, sun_path) + size) != 0 ||
        listen(door->listener, SOMAXCONN) != 0)
        return error_os(errno, "cannot make a socket for the job's processes to report to");
    return watch(door, door->listener) && watch(door, door->bell) ? NULL : error_no_memory();
}

void door_close(struct door *door)
{
    scoped_fd(&door->listener);
    scoped_fd(&door->bell);
    for (size_t i = FIRST_CALLER; i < door->polled.count; i++)
        close(door->polled.items[i].fd);
    vector_free(&door->polled);
}

/** Anybody can connect. Another user's process is let in only if it descends from us. */
static void admit(struct door *door)
{
    int socket = accept4(door->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (socket < 0) {
        if (errno == EMFILE || errno == ENFILE)
            clock_sleep(NAP_WITHOUT_FILES);
        return;
    }
    struct ucred peer = socket_peer(socket);
    SCOPED(map) struct map known = {0};
    bool is_ours = peer.pid > 0 && (peer.uid == geteuid() || family_branch(peer.pid, &known));
    if (!is_ours || !watch(door, socket))
        close(socket);
}

static bool hear(int socket, struct caller *out)
{
    struct wire_hello hello;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {
        .msg_iov = &(struct iovec){&hello, sizeof(hello)},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = CMSG_LEN(sizeof(int)), // the padding would hold a second descriptor
    };
    ssize_t size = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    *out = (struct caller){.pid = socket_peer(socket).pid, .socket = socket, .memory = -1};
    struct cmsghdr *rights = size >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (rights && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(&out->memory, CMSG_DATA(rights), sizeof(int));
    // gVisor's SO_PEERCRED names whoever asks.
    if (out->pid == getpid() && size == sizeof(hello))
        out->pid = hello.pid;
    if (size > 0)
        return true;
    scoped_fd(&out->memory);
    close(socket);
    return false;
}

bool door_next(struct door *door, int patience_ms, struct caller *out)
{
    if (poll(door->polled.items, door->polled.count, patience_ms) <= 0)
        return false;
    for (size_t i = FIRST_CALLER; i < door->polled.count; i++) {
        struct pollfd *polled = &door->polled.items[i];
        if (!polled->revents)
            continue;
        int socket = polled->fd;
        *polled = door->polled.items[--door->polled.count];
        return hear(socket, out);
    }
    if (door->polled.items[0].revents)
        admit(door);
    return false;
}

void door_answer(const struct caller *caller, bool traces_forks)
{
    struct wire_welcome welcome = {.traces_forks = traces_forks};
    send(caller->socket, &welcome, sizeof(welcome), MSG_NOSIGNAL);
    close(caller->socket);
}

void door_ring(const struct door *door)
{
    eventfd_write(door->bell, 1);
}
