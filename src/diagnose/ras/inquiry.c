#include "diagnose/ras/inquiry.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/proc.h"
#include "diagnose/ras/client.h"
#include "host/net/beside.h"
#include "process/maps.h"
#include "process/module.h"

#define DEFAULT_PORT 28028
// The kernel picks any of the processes that share the port: a stopped one, or another job's.
#define ATTEMPTS 32
#define GREETING_TIME (250 * MILLISECOND)
// The service itself gives up after 6 s.
#define ANSWER_TIME (10 * SECOND)

enum nccl_kind {
    NCCL_ABSENT,
    NCCL_FRAGILE,
    NCCL_SOUND
};

static enum nccl_kind nccl_of(pid_t pid)
{
    SCOPED(maps) struct maps maps = {0};
    const struct mapping *library = maps_read(pid, &maps) ? maps_named(&maps, "libnccl.so") : NULL;
    // torch loads NCCL whether it is used or not, and it cannot be used without the driver.
    if (library && maps_named(&maps, "libtorch") && !maps_named(&maps, "libcuda.so"))
        return NCCL_ABSENT;
    SCOPED(fd) int memory = library ? proc_open(O_RDONLY, "/proc/%d/mem", pid) : -1;
    struct module module;
    if (memory < 0 || !module_open(memory, library->start, &module))
        return NCCL_ABSENT;
    // 2.27 brought this function, and ended a crash on a report while a communicator is set up.
    return module_symbol(&module, "ncclCommShrink").address ? NCCL_SOUND : NCCL_FRAGILE;
}

static void read_environment(struct ras_inquiry *inquiry, pid_t pid, long *port, bool *is_off)
{
    size_t size = 0;
    SCOPED(memory) char *environment = proc_read(&size, "/proc/%d/environ", pid);
    const char *address = proc_variable(environment ?: "", size, "NCCL_RAS_ADDR");
    const char *world_size = proc_variable(environment ?: "", size, "WORLD_SIZE");
    const char *colon = address ? strrchr(address, ':') : NULL;
    const char *enabled = proc_variable(environment ?: "", size, "NCCL_RAS_ENABLE");
    *is_off |= enabled && strcmp(enabled, "0") == 0;
    *port = colon ? strtol(colon + 1, NULL, 10) : DEFAULT_PORT;
    inquiry->world_size = world_size ? strtol(world_size, NULL, 10) : 0;
}

/** A socket's inode is its own among all namespaces, each of which is listed once. */
static void find_listeners(struct ras_inquiry *inquiry)
{
    SCOPED(vector) socket_list all = {0};
    SCOPED(map) struct map namespaces = {0};
    VECTOR_EACH (worker, &inquiry->workers) {
        char path[64];
        struct stat status;
        snprintf(path, sizeof(path), "/proc/%d/ns/net", worker->pid);
        if (stat(path, &status) == 0 && !map_find(&namespaces, status.st_ino) &&
            map_put(&namespaces, status.st_ino, 0))
            sockets_of_namespace(worker->pid, &all);
        SCOPED(map) struct map own = {0};
        sockets_of_process(worker->pid, &own);
        VECTOR_EACH (socket, &all)
            if (socket->listens && map_find(&own, socket->inode) &&
                !vector_push(&worker->listeners, *socket))
                return;
    }
}

static bool is_of_a_worker(const struct ras_inquiry *inquiry, uint64_t inode)
{
    VECTOR_EACH (worker, &inquiry->workers)
        VECTOR_EACH (listener, &worker->listeners)
            if (listener->inode == inode)
                return true;
    return false;
}

static bool is_wildcard(const struct tcp_socket *socket)
{
    return IN6_IS_ADDR_UNSPECIFIED(&socket->address);
}

static bool is_shared_with_stranger(const struct ras_inquiry *inquiry, pid_t pid,
                                    const struct tcp_socket *listener)
{
    SCOPED(vector) socket_list sockets = {0};
    sockets_of_namespace(pid, &sockets);
    VECTOR_EACH (other, &sockets)
        if (other->listens && other->port == listener->port &&
            (is_wildcard(listener) || IN6_ARE_ADDR_EQUAL(&other->address, &listener->address)) &&
            !is_of_a_worker(inquiry, other->inode))
            return true;
    return false;
}

static bool job_has_accepted(const struct ras_inquiry *inquiry, pid_t pid, int fd, uint16_t port)
{
    struct sockaddr_in6 ours = {0}; // has its port where sockaddr_in has
    if (getsockname(fd, (struct sockaddr *)&ours, &(socklen_t){sizeof(ours)}) != 0)
        return false;
    SCOPED(vector) socket_list sockets = {0};
    SCOPED(map) struct map own = {0};
    sockets_of_namespace(pid, &sockets);
    VECTOR_EACH (worker, &inquiry->workers)
        if (worker->job == inquiry->job)
            sockets_of_process(worker->pid, &own);
    VECTOR_EACH (socket, &sockets)
        if (socket->port == port && socket->peer_port == ntohs(ours.sin6_port) &&
            map_find(&own, socket->inode))
            return true;
    return false;
}

static struct error *ask(struct ras_inquiry *inquiry, pid_t pid, const struct tcp_socket *listener)
{
    if (is_shared_with_stranger(inquiry, pid, listener))
        return error_new(ERROR_BUSY,
                         "a process that is not examined shares its port, %d; examine that too, or "
                         "give each job its own NCCL_RAS_ADDR",
                         listener->port);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        SCOPED(fd) int fd = socket_beside(pid, listener->family, SOCK_STREAM | SOCK_NONBLOCK, 0);
        if (fd < 0)
            return error_new(ERROR_PERMISSION,
                             "cannot enter the job's network namespace: %s; run gputap as root, "
                             "with CAP_SYS_ADMIN",
                             strerror(errno));
        if (!ras_client_greet(fd, listener, clock_now() + GREETING_TIME * (1 + attempt / 4)) ||
            !job_has_accepted(inquiry, pid, fd, listener->port))
            continue;
        SCOPED(buffer) struct buffer answer = {0};
        struct error *error = ras_client_status(fd, clock_now() + ANSWER_TIME, &answer);
        buffer_append(&answer, "", 1);
        return error
                   ?: answer.failed ? error_no_memory()
                                    : ras_report_parse((char *)answer.data, &inquiry->report);
    }
    return error_new(ERROR_BUSY, "it does not answer; try NCCL's own client, ncclras");
}

void ras_inquiry_run(void *context)
{
    struct ras_inquiry *inquiry = context;
    bool is_fragile = false, is_off = false;
    VECTOR_EACH (worker, &inquiry->workers) {
        if (worker->job != inquiry->job)
            continue;
        enum nccl_kind kind = nccl_of(worker->pid);
        if (kind == NCCL_ABSENT)
            continue;
        if (!inquiry->has_nccl)
            find_listeners(inquiry);
        inquiry->has_nccl = true;
        is_fragile |= kind == NCCL_FRAGILE;
        long port;
        read_environment(inquiry, worker->pid, &port, &is_off);
        VECTOR_EACH (listener, &worker->listeners) {
            if (listener->port == port && !is_fragile) {
                inquiry->error = ask(inquiry, worker->pid, listener);
                return;
            }
        }
    }
    if (is_fragile)
        inquiry->error = error_new(ERROR_UNSUPPORTED, "NCCL before 2.27 lacks it, or can crash "
                                                      "when asked; use a later NCCL");
    else if (is_off) // otherwise the job has made no communicator
        inquiry->error = error_new(ERROR_NOT_FOUND,
                                   "its service is off; start the job without NCCL_RAS_ENABLE=0");
}

const struct ras_worker *ras_inquiry_worker(const struct ras_inquiry *inquiry,
                                            const struct ras_member *member)
{
    // PIDs repeat among hosts and containers. A member's host is an address that it listens at.
    VECTOR_EACH (worker, &inquiry->workers) {
        if (worker->job != inquiry->job || worker->own_pid != member->pid)
            continue;
        VECTOR_EACH (listener, &worker->listeners) {
            char host[INET6_ADDRSTRLEN];
            if (inet_ntop(listener->family, &listener->address, host, sizeof(host)) &&
                strcmp(host, member->host) == 0)
                return worker;
        }
    }
    return NULL;
}

void ras_inquiry_free(void *context)
{
    struct ras_inquiry *inquiry = context;
    VECTOR_EACH (worker, &inquiry->workers)
        vector_free(&worker->listeners);
    vector_free(&inquiry->workers);
    scoped_ras_report(&inquiry->report);
    error_free(inquiry->error);
    free(inquiry);
}
