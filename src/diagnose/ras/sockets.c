#include "diagnose/ras/sockets.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "base/words.h"

enum {
    LOCAL = 1,
    PEER,
    STATE,
    INODE = 9,
    FIELD_COUNT
};

/** "0100007F:6D7C": 32-bit words in the machine's order, then the port. */
static bool parse_endpoint(const char *text, struct tcp_socket *socket)
{
    size_t digits = strcspn(text, ":");
    if ((digits != 8 && digits != 32) || !text[digits])
        return false;
    socket->family = digits == 8 ? AF_INET : AF_INET6;
    for (size_t i = 0; i < digits / 8; i++) {
        char word[9] = {0};
        memcpy(word, text + 8 * i, 8);
        socket->address.s6_addr32[i] = strtoul(word, NULL, 16);
    }
    socket->port = strtoul(text + digits + 1, NULL, 16);
    return true;
}

bool sockets_parse(const char *text, socket_list *out)
{
    while (*text) {
        char line[256], *fields[FIELD_COUNT], *state;
        size_t length = strcspn(text, "\n"), count = 0;
        snprintf(line, sizeof(line), "%.*s", (int)MIN(length, sizeof(line) - 1), text);
        text += length + (text[length] == '\n');
        while (count < FIELD_COUNT && (fields[count] = strtok_r(count ? NULL : line, " ", &state)))
            count++;
        struct tcp_socket socket = {0}, peer = {0};
        if (count < FIELD_COUNT || !parse_endpoint(fields[LOCAL], &socket) ||
            !parse_endpoint(fields[PEER], &peer))
            continue;
        socket.peer_port = peer.port;
        socket.listens = strtoul(fields[STATE], NULL, 16) == TCP_LISTEN;
        socket.inode = strtoull(fields[INODE], NULL, 10);
        if (!vector_push(out, socket))
            return false;
    }
    return true;
}

void sockets_of_namespace(pid_t pid, socket_list *out)
{
    SCOPED(memory) char *four = proc_read(NULL, "/proc/%d/net/tcp", pid);
    SCOPED(memory) char *six = proc_read(NULL, "/proc/%d/net/tcp6", pid);
    if (!sockets_parse(four ?: "", out) || !sockets_parse(six ?: "", out))
        out->count = 0;
}

void sockets_of_process(pid_t pid, struct map *out)
{
    SCOPED(vector) pid_list descriptors = {0};
    proc_list(&descriptors, "/proc/%d/fd", pid);
    VECTOR_EACH (descriptor, &descriptors) {
        char path[64], link[64] = {0};
        snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, *descriptor);
        if (readlink(path, link, sizeof(link) - 1) > 0 && starts_with(link, "socket:[") &&
            !map_put(out, strtoull(link + strlen("socket:["), NULL, 10), 0))
            return;
    }
}

int socket_beside(pid_t pid, int family)
{
    SCOPED(fd) int theirs = proc_open(O_RDONLY, "/proc/%d/ns/net", pid);
    struct stat there, here;
    if (theirs < 0 || fstat(theirs, &there) != 0)
        return -1;
    bool is_inside = stat("/proc/thread-self/ns/net", &here) == 0 && here.st_ino == there.st_ino;
    if (!is_inside && setns(theirs, CLONE_NEWNET) != 0)
        return -1;
    return socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}
