#include "record/remote/link.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/remote/bootstrap.h"

#define FEWEST_PINGS 3
#define MOST_PINGS 32
#define PINGING_TIME (500 * MILLISECOND)
#define TIME_TO_EXIT (2 * SECOND)

static _Noreturn void become_ssh(const char *const *command, int fd, int failure_pipe)
{
    // ssh leaves ignored signals ignored, but for SIGINT when it shares a connection.
    static const int ignored[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    for (size_t i = 0; i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    if (dup2(fd, STDIN_FILENO) >= 0 && dup2(fd, STDOUT_FILENO) >= 0)
        execvp(*command, (char *const *)command);
    (void)!write(failure_pipe, &errno, sizeof(errno));
    _exit(127);
}

static struct error *spawn(struct link *link, const char *const *command)
{
    int pair[2], failure[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return error_os(errno, "cannot run ssh");
    link->fd = pair[0];
    SCOPED(fd) int theirs = pair[1];
    if (fcntl(link->fd, F_SETFL, O_NONBLOCK) != 0 || pipe2(failure, O_CLOEXEC) != 0)
        return error_os(errno, "cannot run ssh");
    SCOPED(fd) int failures = failure[0];
    pid_t child = fork();
    if (child == 0)
        become_ssh(command, theirs, failure[1]);
    int os_errno = errno;
    close(failure[1]);
    link->ssh = MAX(child, 0);
    if (child > 0 && read(failures, &os_errno, sizeof(os_errno)) <= 0)
        return NULL;
    return os_errno == ENOENT
               ? error_new(ERROR_NOT_FOUND, "there is no ssh in PATH; install OpenSSH's client")
               : error_os(os_errno, "cannot run ssh");
}

struct error *link_open(struct link *link, const struct destination *destination)
{
    link->destination = destination;
    link->fd = -1;
    node_token(link->token, sizeof(link->token));
    SCOPED(memory) char *script = bootstrap_command(link->token);
    if (!script)
        return error_no_memory();
    // As scp does, this sets aside what a configuration may hold for interactive logins.
    const char *command[16] = {"ssh", "-T", "-oRemoteCommand=none", "-oClearAllForwardings=yes"};
    size_t count = 4;
    char user[sizeof(destination->user) + 2], port[16];
    snprintf(user, sizeof(user), "-l%s", destination->user);
    snprintf(port, sizeof(port), "-p%d", destination->port);
    if (*destination->user)
        command[count++] = user;
    if (destination->port)
        command[count++] = port;
    command[count++] = "--";
    command[count++] = destination->host;
    command[count] = script;
    return spawn(link, command);
}

/** Counts polls and not time, some of which we may have spent stopped. */
static struct error *await(const struct link *link, short events)
{
    for (int silence = 0; !link->patience || silence < link->patience; silence++)
        if (poll(&(struct pollfd){link->fd, events, 0}, 1, 1000) > 0)
            return NULL;
    return error_new(ERROR_BUSY, "no answer for %d s; check the host and the network",
                     link->patience);
}

static struct error *lost(void)
{
    return error_new(ERROR_FAILED, "the connection was lost; check the host and the network");
}

static struct error *fill(struct link *link)
{
    return await(link, POLLIN) ?: queue_fill(&link->received, link->fd) ? NULL : lost();
}

static struct error *send_all(struct link *link, struct queue *queue)
{
    struct error *error = queue->bytes.failed ? error_no_memory() : NULL;
    while (!error && queue_size(queue) && !(error = await(link, POLLOUT)))
        if (queue_drain(queue, link->fd) < 0)
            error = lost();
    buffer_free(&queue->bytes);
    return error;
}

struct error *link_log_in(struct link *link)
{
    struct greeting greeting;
    for (;;) {
        // A login shell may print anything first.
        for (struct frame line; queue_take_line(&link->received, &line);) {
            if (greeting_parse(line.body, line.size, link->token, &greeting)) {
                snprintf(link->system, sizeof(link->system), "%s", greeting.library);
                return greeting_check(&greeting);
            }
        }
        SCOPED(error) struct error *error = fill(link);
        if (error && error->code == ERROR_FAILED)
            return error_new(
                ERROR_FAILED,
                "ssh did not get to a shell there; see its message, and that you can log in");
        if (error)
            return TAKE(error);
    }
}

struct error *link_receive(struct link *link, struct frame *frame)
{
    struct error *error = NULL;
    while (!error && !frame_take(&link->received, frame))
        error = link->received.is_garbled
                    ? error_new(ERROR_FORMAT, "something else writes to the connection; stop what "
                                              "the login scripts there leave running")
                    : fill(link);
    return error;
}

struct error *link_start_copy(struct link *link)
{
    struct queue image = {0};
    struct frame hello;
    SCOPED(error) struct error *error = bootstrap_image(&image.bytes);
    if (error)
        return TAKE(error);
    error = send_all(link, &image) ?: link_receive(link, &hello);
    if (error && error->code == ERROR_FAILED)
        return bootstrap_failure(link->system);
    if (!error)
        node_name_clean(hello.body, hello.size, link->name);
    return TAKE(error);
}

struct error *link_measure_clock(struct link *link)
{
    int64_t deadline = clock_now() + PINGING_TIME;
    for (int i = 0; i < FEWEST_PINGS || (i < MOST_PINGS && clock_now() < deadline); i++) {
        struct queue ping = {0};
        struct frame answer;
        frame_put(&ping, FRAME_PING, NULL, 0);
        int64_t sent = clock_read(CLOCK_REALTIME);
        struct error *error = send_all(link, &ping) ?: link_receive(link, &answer);
        if (error)
            return error;
        clock_lead_narrow(&link->lead, sent, frame_number(&answer), clock_read(CLOCK_REALTIME));
    }
    return NULL;
}

void link_cut(const struct link *link)
{
    shutdown(link->fd, SHUT_RDWR);
}

void link_close(struct link *link)
{
    if (!link->destination)
        return;
    scoped_fd(&link->fd);
    // One that has logged in ends by itself, and tells the host so.
    int64_t deadline = clock_now() + (*link->name ? TIME_TO_EXIT : 0);
    while (link->ssh && waitpid(link->ssh, NULL, WNOHANG) == 0) {
        if (clock_now() > deadline)
            kill(link->ssh, SIGKILL);
        clock_sleep(MILLISECOND);
    }
    buffer_free(&link->received.bytes);
    link->destination = NULL;
}
