#include "host/gpu/meter_child.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/expendable.h"

struct question {
    size_t gpu;
    struct gpu_readings readings;
};

static void read_limits(const struct gpu_meter *meter, struct meter_greeting *greeting)
{
    for (size_t gpu = 0; gpu < greeting->gpus.count; gpu++) {
        struct gpu_readings *limits = &greeting->limits[gpu];
        for (size_t i = 0; i < greeting->fields.count; i++)
            if (greeting->fields.items[i].flags & FIELD_IS_LIMIT)
                readings_add(limits, greeting->fields.items[i].id);
        meter->read(gpu, limits);
    }
}

static void serve(const struct gpu_meter *meter, int socket, int64_t interval,
                  struct meter_greeting *greeting)
{
    SCOPED(error) struct error *error = meter->open(&greeting->gpus);
    greeting->is_installed = !error || error->code != ERROR_NOT_FOUND;
    read_limits(meter, greeting);
    if (!error && meter->watch)
        error = meter->watch(&greeting->fields, interval);
    snprintf(greeting->problem, sizeof(greeting->problem), "%s", error ? error->message : "");
    send(socket, greeting, sizeof(*greeting), MSG_NOSIGNAL);
    for (struct question question; recv(socket, &question, sizeof(question), 0) > 0;) {
        meter->read(question.gpu, &question.readings);
        send(socket, &question.readings, sizeof(question.readings), MSG_NOSIGNAL);
    }
}

struct error *meter_child_start(struct meter_child *child, const struct gpu_meter *meter,
                                const struct gpu_fields *fields, int64_t interval)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return error_os(errno, "cannot make a socket for %s", meter->name);
    SCOPED(fd) int ours = pair[0], theirs = pair[1];
    *child = (struct meter_child){.meter = meter, .greeting.fields = *fields};
    pid_t pid = expendable_fork("gputap-meter", theirs);
    if (pid < 0)
        return error_os(errno, "cannot start a process for %s", meter->name);
    if (pid == 0) {
        serve(meter, theirs, interval, &child->greeting);
        _exit(0);
    }
    child->pid = pid;
    child->socket = take_fd(&ours);
    return NULL;
}

static enum meter_outcome receive(struct meter_child *child, int64_t deadline, void *out,
                                  size_t size)
{
    struct pollfd ready = {.fd = child->socket, .events = POLLIN};
    child->is_late = poll(&ready, 1, (int)(MAX(deadline - clock_now(), 0) / MILLISECOND)) <= 0;
    if (child->is_late)
        return METER_STALLED;
    return recv(child->socket, out, size, 0) == (ssize_t)size ? METER_ANSWERED : METER_DIED;
}

enum meter_outcome meter_child_await(struct meter_child *child, int64_t deadline)
{
    return receive(child, deadline, &child->greeting, sizeof(child->greeting));
}

enum meter_outcome meter_child_read(struct meter_child *child, size_t gpu, int64_t deadline,
                                    struct gpu_readings *readings)
{
    struct gpu_readings outdated;
    enum meter_outcome outcome =
        child->is_late ? receive(child, 0, &outdated, sizeof(outdated)) : METER_ANSWERED;
    if (outcome != METER_ANSWERED)
        return outcome;
    struct question question = {gpu, *readings};
    if (send(child->socket, &question, sizeof(question), MSG_NOSIGNAL) < 0)
        return METER_DIED;
    return receive(child, deadline, readings, sizeof(*readings));
}

void meter_child_stop(struct meter_child *child)
{
    if (!child->pid)
        return;
    close(child->socket);
    expendable_end(child->pid);
    child->pid = 0;
}
