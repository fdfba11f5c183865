// Lines of the files in /proc/PID/net.
#pragma once

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct interface_counts {
    char name[IF_NAMESIZE];
    int64_t received, sent, errors, drops;
};

/** Of "dev". False for a heading. */
bool net_parse_interface(const char *line, struct interface_counts *out);

struct connection {
    struct in6_addr local, remote; // IPv4 is mapped
    int family;
    unsigned local_port, remote_port, state;
    uint64_t inode;
    uint32_t unacknowledged; // bytes
    uint32_t attempts;       // retransmissions or probes in a row without an answer
};

/** Of "tcp" and "tcp6". False for a heading. */
bool net_parse_connection(const char *line, struct connection *out);

/** A TCP counter in the whole of "snmp", or -1. Accepts NULL. */
int64_t net_tcp_counter(const char *snmp, const char *name);

struct in6_addr net_map_ipv4(in_addr_t address);
