// Which TCP sockets there are in a process's network namespace, and which of them are its own.
#pragma once

#include <netinet/in.h>

#include "base/map.h"
#include "base/vector.h"

struct tcp_socket {
    int family;
    struct in6_addr address; // an IPv4 address fills its first bytes
    uint16_t port, peer_port;
    bool listens;
    uint64_t inode; // 0 until it is accepted
};

typedef VECTOR(struct tcp_socket) socket_list;

void sockets_of_namespace(pid_t pid, socket_list *out);

/** Adds their inodes as keys. */
void sockets_of_process(pid_t pid, struct map *out);
