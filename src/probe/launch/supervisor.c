#include "probe/launch/supervisor.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe/probe.h"
#include "wire/launch.h"

#define CHECK_MILLISECONDS 5

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static socklen_t address_size;
static struct wire_welcome welcome;

// attach loads another probe into a child that was left alone, and that one is not the launch's.
static bool is_preloaded(void)
{
    Dl_info own;
    return dladdr(&address, &own) && strstr(getenv("LD_PRELOAD") ?: "", own.dli_fname);
}

bool supervisor_is_known(void)
{
    return address_size;
}

bool supervisor_find(void)
{
    const char *name = secure_getenv(WIRE_SESSION_VARIABLE);
    size_t length = name ? strlen(name) : 0;
    if (!length || length >= sizeof(address.sun_path) || !is_preloaded())
        return false;
    memcpy(address.sun_path, name, length);
    if (*name == '@')
        *address.sun_path = '\0';
    address_size = offsetof(struct sockaddr_un, sun_path) + length;
    return true;
}

// Whoever gets the memfd can make the job import a module, and a dead supervisor's name is free.
static bool is_trusted(int connection, pid_t *pid)
{
    struct ucred peer;
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) != 0)
        return false;
    *pid = peer.pid;
    return peer.uid == 0 || peer.uid == geteuid();
}

static bool is_stopped(pid_t pid)
{
    char text[128];
    snprintf(text, sizeof(text), "/proc/%d/stat", pid);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof(text));
    close(fd);
    const char *name_end = length > 2 ? memrchr(text, ')', length - 2) : NULL;
    return name_end && name_end[2] == 'T';
}

static bool send_hello(int connection, int fd, bool is_fork)
{
    struct wire_hello hello = {WIRE_VERSION, is_fork, getpid()};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&hello, sizeof(hello)},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &fd, sizeof(fd));
    return sendmsg(connection, &message, MSG_NOSIGNAL) == sizeof(hello);
}

// A copy of `fd` itself would keep WIRE_LOCK_PROBE held after the process has gone.
static bool send_memory(int connection, int fd, bool is_fork)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    int reopened = open(path, O_RDWR | O_CLOEXEC);
    bool sent = send_hello(connection, reopened < 0 ? fd : reopened, is_fork);
    if (reopened >= 0)
        close(reopened);
    return sent;
}

static bool await_welcome(int connection, pid_t supervisor)
{
    int64_t deadline = wire_now() + WIRE_WELCOME_TIMEOUT;
    while (poll(&(struct pollfd){.fd = connection, .events = POLLIN}, 1, CHECK_MILLISECONDS) <= 0)
        if (wire_now() > deadline || is_stopped(supervisor))
            return false;
    return recv(connection, &welcome, sizeof(welcome), 0) == sizeof(welcome);
}

bool supervisor_greet(int fd, bool is_fork)
{
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return false;
    pid_t pid;
    bool welcomed = connect(connection, (const struct sockaddr *)&address, address_size) == 0 &&
                    is_trusted(connection, &pid) && send_memory(connection, fd, is_fork) &&
                    await_welcome(connection, pid);
    close(connection);
    return welcomed;
}

bool supervisor_traces_forks(void)
{
    return welcome.traces_forks || (supervisor_is_known() && probe_capturing() &&
                                    probe_shared->request.settings.traces_forks);
}
