#include "console/reports/reader_process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "base/words.h"
#include "console/reports/reader.h"
#include "server/asker.h"

#define DEFAULT_READER_BYTES 2000000000
#define LEAST_PATIENCE (120 * SECOND) // and a second for each megabyte
#define MOST_PATIENCE (1800 * SECOND)
#define TENDING_MS 100
#define MOST_MESSAGE_BYTES 1024
#define MOST_ANSWER_BYTES (128 << 20)
#define COMPLAINT_START "gputap: "

static int end(struct reader *reader)
{
    int status = 0;
    kill(reader->pid, SIGKILL);
    while (waitpid(reader->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    close(reader->socket);
    reader->pid = 0;
    return status;
}

void scoped_reader(struct reader *reader)
{
    if (reader->pid)
        end(reader);
}

static bool write_order(const struct workspace *workspace, json_t *order)
{
    const struct console *console = workspace->console;
    unlinkat(workspace->fd, READER_ORDER, 0);
    unlinkat(workspace->fd, READER_COMPLAINT, 0);
    SCOPED(fd)
    int fd = openat(workspace->fd, READER_ORDER, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    json_int_t memory = console->options.reader_bytes ?: DEFAULT_READER_BYTES;
    SCOPED(json_t)
    json_t *whole =
        json_pack("{sI sI}", "memory", memory, "disk", (json_int_t)cache_limit(console));
    SCOPED(memory)
    char *text = json_object_update(whole, order) ? NULL : json_dumps(whole, JSON_COMPACT);
    return fd >= 0 && text && dprintf(fd, "%s", text) > 0;
}

/** Returns an errno. It gets none of the server's environment, which holds the stores' keys. */
static int spawn(const char *mode, int socket, struct reader *reader)
{
    int folder = reader->workspace->fd;
    SCOPED(fd)
    int complaint = openat(folder, READER_COMPLAINT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (complaint < 0)
        return errno;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    // glibc 2.28 cannot spawn in another folder, so the reader gets it as its output and enters it.
    int failure =
        posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO)
            ?: posix_spawn_file_actions_adddup2(&actions, folder, STDOUT_FILENO)
            ?: posix_spawn_file_actions_adddup2(&actions, complaint, STDERR_FILENO)
            ?: posix_spawn(&reader->pid, "/proc/self/exe", &actions, NULL,
                           (char *[]){"gputap", "reader", (char *)mode, NULL}, (char *[]){"TMPDIR=.", NULL});
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static struct error *error_from_reader(enum error_code code, const char *message)
{
    SCOPED(buffer) struct buffer text = {0};
    utf8_append_repaired(&text, message, MOST_MESSAGE_BYTES);
    return error_new(code, "%s", buffer_string(&text));
}

static struct error *explain_end(const struct workspace *workspace, int status)
{
    char complaint[MOST_MESSAGE_BYTES] = "";
    SCOPED(fd) int fd = -1;
    error_free(workspace_open_output(workspace, READER_COMPLAINT, &fd, &(uint64_t){0}));
    if (read(fd, complaint, sizeof(complaint) - 1) > 0 && starts_with(complaint, COMPLAINT_START)) {
        complaint[strcspn(complaint, "\n")] = 0;
        bool is_our_disk = strstr(complaint, "No space left on device");
        return error_from_reader(is_our_disk ? ERROR_BUSY : ERROR_FORMAT,
                                 complaint + strlen(COMPLAINT_START));
    }
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number == SIGTERM || number == SIGINT)
        return error_new(ERROR_BUSY, "the record's reader was stopped; try again");
    return error_new(ERROR_FORMAT, "reading it ended with %s; %s",
                     number ? strsignal(number) : "a failure",
                     number == SIGKILL ? "give the server more memory, or record less"
                                       : "record again, and report this to gputap's maintainers");
}

static bool has_news(int socket)
{
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, TENDING_MS) > 0;
}

static struct error *await(struct reader *reader, bool serves, struct tending tending)
{
    int64_t megabytes = (int64_t)(reader->workspace->bytes / 1000000);
    int64_t patience = MIN(LEAST_PATIENCE + megabytes * SECOND, MOST_PATIENCE);
    int64_t deadline = clock_now() + patience;
    while (!has_news(reader->socket)) {
        struct error *error = tend(tending);
        if (error)
            return error;
        if (clock_now() > deadline)
            return error_new(ERROR_FORMAT, "reading it takes over %d s; record less",
                             (int)(patience / SECOND));
    }
    if (recv(reader->socket, &(char){0}, 1, 0) == 1 && serves)
        return NULL;
    int status = end(reader); // its status was settled before its socket closed
    return status || serves ? explain_end(reader->workspace, status) : NULL;
}

struct error *reader_start(const struct workspace *workspace, const char *mode, json_t *order,
                           struct tending tending, struct reader *reader)
{
    int pair[2];
    if (!write_order(workspace, order) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return error_new(ERROR_BUSY,
                         "cannot prepare a reader: %m; check the server's disk and limits");
    *reader = (struct reader){.workspace = workspace, .socket = pair[0]};
    int failure = spawn(mode, pair[1], reader);
    close(pair[1]);
    if (failure) {
        close(pair[0]);
        reader->pid = 0;
        return error_new(ERROR_BUSY, "cannot start a reader: %s; check the server's limits",
                         strerror(failure));
    }
    return await(reader, strcmp(mode, READER_SERVE) == 0, tending);
}

static struct error *send_question(int reader, struct question *question, int answer_socket)
{
    struct iovec parts[] = {{(char *)question->target, strlen(question->target) + 1},
                            {(char *)question->body, strlen(question->body)}};
    if (parts[0].iov_len + parts[1].iov_len > MOST_QUESTION_BYTES)
        return error_new(ERROR_USAGE, "the request is over %d KiB; shorten it",
                         MOST_QUESTION_BYTES >> 10);
    if (asker_send(reader, parts, COUNT_OF(parts), answer_socket))
        return NULL;
    question->was_ignored = errno == EPIPE || errno == ECONNRESET;
    return error_new(ERROR_BUSY, "the record's reader takes no request now; ask again");
}

static struct error *receive(int socket, struct question *question, int64_t deadline, void *data,
                             size_t size)
{
    for (size_t done = 0; done < size;) {
        if (*question->is_abandoned)
            return error_new(ERROR_USAGE,
                             "the connection was closed; keep it open until the answer comes");
        if ((question->was_ignored = clock_now() > deadline))
            return error_new(ERROR_UNSUPPORTED,
                             "the answer takes over %d s; download the trace, and use 'gputap "
                             "view' or 'gputap query'",
                             (int)(question->patience / SECOND));
        if (!has_news(socket))
            continue;
        ssize_t got = recv(socket, (char *)data + done, size - done, 0);
        if ((question->was_ignored = got <= 0))
            return error_new(ERROR_BUSY, "the record's reader ended before it answered; ask "
                                         "again, or download the trace and use 'gputap view'");
        done += got;
    }
    return NULL;
}

struct error *reader_ask(const struct reader *reader, struct question *question,
                         struct buffer *answer)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return error_os(errno, "cannot ask the record's reader");
    SCOPED(fd) int socket = pair[0];
    struct error *error = send_question(reader->socket, question, pair[1]);
    close(pair[1]);
    int64_t deadline = clock_now() + question->patience;
    struct answer_head head = {0};
    if (error || (error = receive(socket, question, deadline, &head, sizeof(head))))
        return error;
    if (head.size > MOST_ANSWER_BYTES)
        return error_new(ERROR_UNSUPPORTED,
                         "the answer is over %d MiB; download the trace, and use 'gputap stats'",
                         MOST_ANSWER_BYTES >> 20);
    uint8_t *room = buffer_room(answer, head.size + 1);
    if (!room)
        return error_no_memory();
    if ((error = receive(socket, question, deadline, room, head.size)))
        return error;
    answer->size = head.size;
    if (!head.is_error)
        return NULL;
    if (head.code == ERROR_NO_MEMORY)
        return error_new(ERROR_UNSUPPORTED,
                         "the answer takes too much memory; download the trace and use 'gputap "
                         "view', or raise the server's --reader-memory");
    bool is_of_asking =
        head.code == ERROR_USAGE || head.code == ERROR_NOT_FOUND || head.code == ERROR_BUSY;
    return error_from_reader(is_of_asking ? head.code : ERROR_UNSUPPORTED, buffer_string(answer));
}
