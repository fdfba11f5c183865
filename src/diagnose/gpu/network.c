#include "diagnose/gpu/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "base/proc.h"

// One lost packet is ordinary.
#define UNANSWERED_ATTEMPTS 2
#define MOST_NAMED 3
// IFF_LOWER_UP, which net/if.h lacks. IFF_RUNNING follows it up to a second late.
#define HAS_CARRIER 0x10000

typedef VECTOR(struct in6_addr) address_list;

/** Each namespace has a file of its own, which unlike ns/net anyone may look at. 0 if it is gone.
 */
static ino_t identity_of(pid_t pid)
{
    SCOPED(fd) int fd = proc_open(O_PATH, "/proc/%d/net/dev", pid);
    struct stat file;
    return fstat(fd, &file) == 0 ? file.st_ino : 0;
}

bool network_has(const struct network *network, const struct examinee *examinee)
{
    return examinee->role == ROLE_WORKER && identity_of(examinee->target.pid) == network->identity;
}

void networks_find(struct networks *networks, const struct examination *examination)
{
    VECTOR_EACH (examinee, &examination->examinees) {
        ino_t identity = examinee->role == ROLE_WORKER ? identity_of(examinee->target.pid) : 0;
        size_t i = 0;
        while (i < networks->count && networks->items[i].identity != identity)
            i++;
        if (!identity || i < networks->count || i == MAX_NETWORKS)
            continue;
        struct network *network = &networks->items[networks->count++];
        network->examination = examination;
        network->identity = identity;
        network->pid = examinee->target.pid;
    }
}

static char *read_file(const struct network *network, const char *name)
{
    return proc_read(NULL, "/proc/%d/net/%s", network->pid, name);
}

static struct tcp_counts read_tcp_counts(const struct network *network)
{
    SCOPED(memory) char *snmp = read_file(network, "snmp");
    return (struct tcp_counts){net_tcp_counter(snmp, "OutSegs"),
                               net_tcp_counter(snmp, "RetransSegs")};
}

static struct interface *find_interface(struct network *network, const char *name)
{
    size_t length = strcspn(name, ":"); // an address may have a label, as in eth0:1
    for (size_t i = 0; i < network->interface_count; i++) {
        const char *known = network->interfaces[i].first.name;
        if (!strncmp(known, name, length) && !known[length])
            return &network->interfaces[i];
    }
    return NULL;
}

static bool read_interfaces(struct network *network, bool is_first)
{
    SCOPED(memory) char *text = read_file(network, "dev");
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct interface_counts counts;
        if (!net_parse_interface(line, &counts))
            continue;
        struct interface *known = is_first ? NULL : find_interface(network, counts.name);
        if (known)
            known->last = counts;
        else if (is_first && network->interface_count < MAX_INTERFACES)
            network->interfaces[network->interface_count++] =
                (struct interface){.first = counts, .is_up = UNKNOWN, .mbps = UNKNOWN};
    }
    return text;
}

struct sockets {
    struct map owners; // by inode: the examinee's place
    size_t examinee;
    bool failed;
};

static void add_socket(const char *inode, void *context)
{
    struct sockets *sockets = context;
    sockets->failed |= !map_put(&sockets->owners, strtoull(inode, NULL, 10), sockets->examinee);
}

static void name_unanswered(struct network *network, const struct connection *connection,
                            const struct target *owner)
{
    char peer[INET6_ADDRSTRLEN], *text = network->unanswered_text;
    if (IN6_IS_ADDR_V4MAPPED(&connection->remote))
        inet_ntop(AF_INET, &connection->remote.s6_addr32[3], peer, sizeof(peer));
    else
        inet_ntop(AF_INET6, &connection->remote, peer, sizeof(peer));
    size_t used = strlen(text);
    snprintf(text + used, sizeof(network->unanswered_text) - used,
             "%s%s %d to %s port %u (%u bytes, %u tries)", used ? ", " : "",
             owner->rank < 0 ? "PID" : "rank", owner->rank < 0 ? owner->pid : owner->rank, peer,
             connection->remote_port, connection->unacknowledged, connection->attempts);
}

static void read_connections(struct network *network, const char *file, const struct map *owners,
                             address_list *locals)
{
    SCOPED(memory) char *text = read_file(network, file);
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct connection connection;
        const uint64_t *owner =
            net_parse_connection(line, &connection) ? map_find(owners, connection.inode) : NULL;
        if (!owner || connection.state == TCP_LISTEN)
            continue;
        network->connections++;
        network->hides_sockets |= !vector_push(locals, connection.local);
        if (connection.attempts >= UNANSWERED_ATTEMPTS && ++network->unanswered <= MOST_NAMED)
            name_unanswered(network, &connection,
                            &network->examination->examinees.items[*owner].target);
    }
}

static void read_workers_connections(struct network *network, address_list *locals)
{
    struct sockets sockets = {0};
    for (; sockets.examinee < network->examination->examinees.count; sockets.examinee++) {
        const struct examinee *examinee = &network->examination->examinees.items[sockets.examinee];
        if (network_has(network, examinee))
            network->hides_sockets |=
                !proc_visit_files(examinee->target.pid, "socket:[", add_socket, &sockets);
    }
    network->hides_sockets |= sockets.failed;
    if (sockets.owners.count) {
        read_connections(network, "tcp", &sockets.owners, locals);
        read_connections(network, "tcp6", &sockets.owners, locals);
    }
    map_free(&sockets.owners);
}

static bool is_among(const struct sockaddr *address, const address_list *addresses)
{
    if (!address || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return false;
    const void *any = address;
    struct in6_addr wanted = address->sa_family == AF_INET
                                 ? net_map_ipv4(((const struct sockaddr_in *)any)->sin_addr.s_addr)
                                 : ((const struct sockaddr_in6 *)any)->sin6_addr;
    VECTOR_EACH (one, addresses)
        if (IN6_ARE_ADDR_EQUAL(one, &wanted))
            return true;
    return false;
}

static int64_t read_speed(const char *name)
{
    SCOPED(fd) int fd = socket(AF_INET, SOCK_DGRAM, 0);
    struct ethtool_cmd settings = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&settings};
    memcpy(request.ifr_name, name, IF_NAMESIZE);
    int32_t mbps = ioctl(fd, SIOCETHTOOL, &request) ? 0 : (int32_t)ethtool_cmd_speed(&settings);
    return mbps > 0 ? mbps : UNKNOWN;
}

/** A job's /sys may show another namespace's interfaces, so this thread asks from within. */
static void read_states(struct network *network, const address_list *locals)
{
    SCOPED(fd) int namespace = proc_open(O_RDONLY, "/proc/%d/ns/net", network->pid);
    struct ifaddrs *all;
    if ((identity_of(getpid()) != network->identity && setns(namespace, CLONE_NEWNET) != 0) ||
        getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        struct interface *interface = find_interface(network, one->ifa_name);
        if (!interface)
            continue;
        interface->is_up = (one->ifa_flags & HAS_CARRIER) != 0;
        if (!interface->in_use && is_among(one->ifa_addr, locals)) {
            interface->in_use = true;
            interface->mbps = read_speed(interface->first.name);
        }
    }
    freeifaddrs(all);
    network->is_entered = true;
}

static void survey_network(void *self)
{
    struct network *network = self;
    scout_enter(&network->scout, "a read of /proc/PID/net");
    read_interfaces(network, true);
    network->first = read_tcp_counts(network);
    scout_await_recall(&network->scout);

    scout_enter(&network->scout, "a read of /proc/PID/net");
    VECTOR_EACH (examinee, &network->examination->examinees)
        if (network_has(network, examinee))
            network->pid = examinee->target.pid; // the first may have ended
    if (!read_interfaces(network, false))
        return;
    network->last = read_tcp_counts(network);
    SCOPED(vector) address_list locals = {0};
    read_workers_connections(network, &locals);
    network->is_read = true;
    read_states(network, &locals);
}

void networks_start(struct networks *networks, struct scouts *scouts)
{
    for (size_t i = 0; i < networks->count; i++)
        scout_start(scouts, &networks->items[i].scout, survey_network);
}
