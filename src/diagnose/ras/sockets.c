#include "diagnose/ras/sockets.h"

#include <netinet/tcp.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/proc.h"
#include "diagnose/net_text.h"

static bool add_sockets(pid_t pid, const char *file, socket_list *out)
{
    SCOPED(memory) char *text = proc_read(NULL, "/proc/%d/net/%s", pid, file);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        struct connection found;
        if (!net_parse_connection(line, &found))
            continue;
        struct tcp_socket socket = {.family = found.family,
                                    .address = found.local,
                                    .port = found.local_port,
                                    .peer_port = found.remote_port,
                                    .listens = found.state == TCP_LISTEN,
                                    .inode = found.inode};
        if (found.family == AF_INET)
            socket.address = (struct in6_addr){.s6_addr32 = {found.local.s6_addr32[3]}};
        if (!vector_push(out, socket))
            return false;
    }
    return true;
}

void sockets_of_namespace(pid_t pid, socket_list *out)
{
    if (!add_sockets(pid, "tcp", out) || !add_sockets(pid, "tcp6", out))
        out->count = 0;
}

static void add_inode(const char *inode, void *inodes)
{
    (void)!map_put(inodes, strtoull(inode, NULL, 10), 0);
}

void sockets_of_process(pid_t pid, struct map *out)
{
    proc_visit_files(pid, "socket:[", add_inode, out);
}
