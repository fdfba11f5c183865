#include "host/net/beside.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/thread.h"

struct visit {
    pid_t pid;
    int family, type, protocol;
    int socket, failure;
};

/** On a thread of its own, which ends in that namespace. The socket stays there. */
static void *open_socket(void *context)
{
    struct visit *visit = context;
    SCOPED(fd) int namespace = proc_open(O_RDONLY, "/proc/%d/ns/net", visit->pid);
    struct stat theirs, ours;
    if (namespace >= 0 && fstat(namespace, &theirs) == 0 && stat("/proc/self/ns/net", &ours) == 0 &&
        (theirs.st_ino == ours.st_ino || setns(namespace, CLONE_NEWNET) == 0))
        visit->socket = socket(visit->family, visit->type | SOCK_CLOEXEC, visit->protocol);
    visit->failure = errno;
    return NULL;
}

int socket_beside(pid_t pid, int family, int type, int protocol)
{
    struct visit visit = {pid, family, type, protocol, .socket = -1};
    pthread_t thread;
    int failure = thread_start(&thread, open_socket, &visit);
    if (!failure)
        pthread_join(thread, NULL);
    errno = failure ?: visit.failure;
    return visit.socket;
}
