// On a node, in the place of a process that is about to start.
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/proc.h"
#include "cli/cli.h"
#include "cli/nodes/nodes.h"
#include "record/launch/environment.h"
#include "record/launch/program.h"
#include "wire/launch.h"

#define PATIENCE_SECONDS 60
#define RETRY_INTERVAL (10 * MILLISECOND)

struct error *node_read_options(const struct node_ticket *ticket, struct capture_request *out)
{
    // The request points into it for as long as this program runs.
    static VECTOR(char *) words;
    words.count = 0;
    bool is_whole = vector_push(&words, "profile");
    VECTOR_EACH (option, &ticket->options)
        is_whole &= vector_push(&words, *option);
    if (!is_whole || !vector_push(&words, "--") || !vector_push(&words, "command") ||
        !vector_push(&words, NULL))
        return error_no_memory();
    return capture_request_parse(FOR_PROFILE, words.count - 1, words.items, out);
}

/** Containers that share a network are nodes of their own. */
static struct sockaddr_un address_of(const struct node_ticket *ticket)
{
    struct utsname system;
    uname(&system);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s-%u-%s", ticket->token,
             geteuid(), system.nodename);
    return address;
}

/** Unless another process is quicker. It is no child of the job's, and not in its process group. */
static void start_recorder(const struct node_ticket *ticket, pid_t first)
{
    struct sockaddr_un address = address_of(ticket);
    SCOPED(fd) int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        listen(listener, SOMAXCONN) != 0)
        return;
    pid_t child = fork();
    if (child == 0 && setsid() >= 0 && fork() == 0)
        node_record(ticket, listener, first);
    if (child == 0)
        _exit(EXIT_SUCCESS);
    if (child > 0)
        waitpid(child, NULL, 0);
}

/** Returns the answer's size, or 0 if there is no recorder or it is just leaving. */
static size_t ask(const struct node_ticket *ticket, const struct node_request *request,
                  char *answer)
{
    struct sockaddr_un address = address_of(ticket);
    SCOPED(fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct timeval patience = {PATIENCE_SECONDS, 0};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        socket_peer(fd).uid != geteuid() || send(fd, request, sizeof(*request), MSG_NOSIGNAL) < 0)
        return 0;
    ssize_t size = recv(fd, answer, NODE_ANSWER_SIZE, 0);
    return MAX(size, 0);
}

static struct error *ask_until_answered(const struct node_ticket *ticket,
                                        const struct node_request *request, char *answer,
                                        size_t *size)
{
    int64_t deadline = clock_now() + PATIENCE_SECONDS * SECOND;
    for (int64_t pause = RETRY_INTERVAL; !(*size = ask(ticket, request, answer)); pause *= 2) {
        if (clock_now() > deadline)
            return error_new(ERROR_FAILED, "the node's recorder does not answer; try again");
        start_recorder(ticket, request->pid);
        if ((*size = ask(ticket, request, answer)))
            break;
        clock_sleep(MIN(pause, SECOND));
    }
    return *answer == NODE_REFUSAL ? error_new(ERROR_FAILED, "%s", answer + 1) : NULL;
}

/** The recorder's variables join this process's own, which may differ from rank to rank. */
static struct error *enrol(const char *word, struct node_request asking, struct environment *out)
{
    static char answer[NODE_ANSWER_SIZE + 1];
    size_t size;
    SCOPED(node_ticket) struct node_ticket ticket = {0};
    SCOPED(capture_request) struct capture_request request = {0};
    struct error *error = node_ticket_parse(word, &ticket) ?: node_read_options(&ticket, &request)
                          ?: ask_until_answered(&ticket, &asking, answer, &size);
    if (error)
        return error;
    struct environment_request wanted = {
        .variables = request.variables,
        .probe = proc_variable(answer, size, "LD_PRELOAD"),
        .session = proc_variable(answer, size, WIRE_SESSION_VARIABLE) ?: "",
        .injects_cuda = proc_variable(answer, size, "CUDA_INJECTION64_PATH"),
        .injects_nvtx = proc_variable(answer, size, "NVTX_INJECTION64_PATH"),
    };
    return environment_make(&wanted, out);
}

static struct error *check_program(const char *command, struct environment *environment)
{
    char path[PATH_MAX];
    enum program_kind kind = program_find(command, getenv("PATH"), path);
    SCOPED(error) struct error *why = kind ? program_explain(kind, path) : NULL;
    if (why)
        cli_say("gputap: %s", why->message);
    return kind == PROGRAM_MUSL ? environment_drop_probe(environment) : NULL;
}

struct error *node_join(const char *ticket, bool is_ours_to_end, char **command)
{
    struct environment environment = {0};
    struct error *error =
        enrol(ticket, (struct node_request){getpid(), is_ours_to_end}, &environment)
            ?: check_program(*command, &environment);
    if (!error) {
        execvpe(*command, command, environment.all.items);
        error = error_os(errno, "cannot run '%s'", *command);
    }
    environment_free(&environment);
    return error;
}

static void print_quoted(FILE *script, const char *before, const char *text)
{
    fprintf(script, "%s'", before);
    for (; *text; text++)
        if (*text == '\'')
            fputs("'\\''", script);
        else
            fputc(*text, script);
    fputs("'\n", script);
}

struct error *node_join_shell(const char *ticket, const char *former)
{
    struct environment environment = {0};
    // The worker runs, recorded or not.
    struct error *error = enrol(ticket, (struct node_request){getppid(), false}, &environment);
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/gputap-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    int fd = mkstemp(path);
    FILE *script = fd < 0 ? NULL : fdopen(fd, "w");
    if (script) {
        print_quoted(script, "command -p rm -f -- ", path);
        for (size_t i = 0; !error && i < environment.changed.count; i++)
            print_quoted(script, "export ", environment.changed.items[i]);
        if (*former)
            print_quoted(script, "BASH_ENV=", former);
        fputs(*former ? "[ ! -r \"$BASH_ENV\" ] || . \"$BASH_ENV\"\n" : "unset BASH_ENV\n", script);
    }
    environment_free(&environment);
    bool is_written = script && fclose(script) == 0;
    if (!is_written && !error)
        error = error_os(errno, "this worker is not recorded: cannot write '%s'", path);
    if (!is_written && fd >= 0)
        unlink(path);
    puts(is_written ? path : former);
    return error;
}
