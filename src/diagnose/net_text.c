#include "diagnose/net_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum {
    RECEIVED_BYTES = 0,
    RECEIVED_ERRORS = 2,
    RECEIVED_DROPS = 3,
    SENT_BYTES = 8,
    SENT_ERRORS = 10,
    SENT_DROPS = 11,
};

bool net_parse_interface(const char *line, struct interface_counts *out)
{
    line += strspn(line, " ");
    size_t length = strcspn(line, ":");
    if (!line[length] || !length || length >= sizeof(out->name))
        return false;
    int64_t counts[SENT_DROPS + 1];
    const char *next = line + length + 1;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        char *end;
        uint64_t count = strtoull(next, &end, 10);
        if (end == next)
            return false;
        counts[i] = (int64_t)MIN(count, INT64_MAX / 2);
        next = end;
    }
    *out = (struct interface_counts){.received = counts[RECEIVED_BYTES],
                                     .sent = counts[SENT_BYTES],
                                     .errors = counts[RECEIVED_ERRORS] + counts[SENT_ERRORS],
                                     .drops = counts[RECEIVED_DROPS] + counts[SENT_DROPS]};
    memcpy(out->name, line, length);
    return true;
}

struct in6_addr net_map_ipv4(in_addr_t address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address}};
}

/** The kernel prints each word of an address as a number of the host's. */
static bool parse_address(const char *digits, struct in6_addr *out)
{
    size_t words = strlen(digits) / 8;
    for (size_t i = 0; i < words; i++) {
        char word[9] = "";
        memcpy(word, digits + 8 * i, 8);
        out->s6_addr32[i] = strtoul(word, NULL, 16);
    }
    if (words == 1)
        *out = net_map_ipv4(out->s6_addr32[0]);
    return words == 1 || words == 4;
}

bool net_parse_connection(const char *line, struct connection *out)
{
    char local[33], remote[33];
    uint32_t retransmissions, probes;
    // NOLINTNEXTLINE(cert-err34-c): the widths keep the numbers in range
    if (sscanf(line,
               " %*9u: %32[0-9A-F]:%4x %32[0-9A-F]:%4x %2x %8" SCNx32 ":%*8x %*2x:%*16x %8" SCNx32
               " %*10u %9" SCNu32 " %19" SCNu64,
               local, &out->local_port, remote, &out->remote_port, &out->state,
               &out->unacknowledged, &retransmissions, &probes, &out->inode) != 9)
        return false;
    out->family = strlen(local) == 8 ? AF_INET : AF_INET6;
    out->attempts = MAX(retransmissions, probes);
    return parse_address(local, &out->local) && parse_address(remote, &out->remote);
}

int64_t net_tcp_counter(const char *snmp, const char *name)
{
    // A line of names, then one of values.
    const char *names = snmp ? strstr(snmp, "\nTcp:") : NULL;
    const char *values = names ? strstr(++names, "\nTcp:") : NULL;
    if (!values)
        return -1;
    values++;
    while (*names != '\n' && *values && *values != '\n') {
        size_t length = strcspn(names, " \n");
        if (length == strlen(name) && !strncmp(names, name, length))
            return MAX(strtoll(values, NULL, 10), -1);
        names += length;
        names += *names == ' ';
        values += strcspn(values, " \n");
        values += *values == ' ';
    }
    return -1;
}
