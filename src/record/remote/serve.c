#include "record/remote/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/words.h"
#include "record/remote/outbox.h"

#define IMAGE_FD 4 // see bootstrap.c
#define SAVED "Saved "
#define TIME_TO_END (10 * SECOND)

// The verb's own lines go apart from those of its job.
enum stream {
    STREAM_INPUT,
    STREAM_OUTPUT,
    STREAM_ERRORS,
    STREAM_MESSAGES,
    STREAM_COUNT,
};

struct server {
    void (*become_verb)(int argc, char **argv);
    struct queue received, sending, input, messages;
    VECTOR(char *) words;
    struct outbox outbox;
    int pipes[STREAM_COUNT]; // -1 once closed
    pid_t verb;              // 0 unless it runs
    int status;
    bool may_run, input_has_ended, is_cut;
};

static volatile sig_atomic_t is_told_to_end;

static void on_ending(int number)
{
    is_told_to_end = number;
}

static void scoped_server(struct server *server)
{
    scoped_outbox(&server->outbox);
    VECTOR_EACH (word, &server->words)
        free(*word);
    vector_free(&server->words);
    struct queue *queues[] = {&server->received, &server->sending, &server->input,
                              &server->messages};
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        buffer_free(&queues[i]->bytes);
}

static void close_pipe(struct server *server, enum stream stream)
{
    scoped_fd(&server->pipes[stream]);
    server->pipes[stream] = -1;
}

static void obey(struct server *server, const struct frame *frame)
{
    int64_t number = frame_number(frame);
    if (frame->type == FRAME_PING)
        frame_put_number(&server->sending, FRAME_TIME, clock_read(CLOCK_REALTIME));
    if (frame->type == FRAME_ARGUMENT)
        server->is_cut |= !vector_push(&server->words, strndup(frame->body, frame->size)) ||
                          !*vector_last(&server->words);
    if (frame->type == FRAME_INPUT && frame->size)
        buffer_append(&server->input.bytes, frame->body, frame->size);
    if (frame->type == FRAME_SIGNAL && server->verb)
        kill(server->verb, number);
    if (frame->type == FRAME_CLOSE_OUTPUT && (number == STREAM_OUTPUT || number == STREAM_ERRORS))
        close_pipe(server, number);
    server->input_has_ended |= frame->type == FRAME_INPUT && !frame->size;
    server->may_run |= frame->type == FRAME_RUN;
}

static void obey_all(struct server *server)
{
    // What follows the order to run is for the verb.
    for (struct frame frame; (server->verb || !server->may_run || server->status >= 0) &&
                             frame_take(&server->received, &frame);)
        obey(server, &frame);
    server->is_cut |= server->received.is_garbled;
}

/** A file is sent as soon as it is saved. Its name here is of no use to the user. */
static void pass_messages(struct server *server)
{
    bool is_open = queue_fill(&server->messages, server->pipes[STREAM_MESSAGES]);
    for (struct frame line; queue_take_line(&server->messages, &line);) {
        SCOPED(memory) char *text = strndup(line.body, line.size);
        const char *path = text ? strstr(text, server->outbox.folder) : NULL;
        if (!path || path != text + strlen(SAVED) || !starts_with(text, SAVED))
            frame_put(&server->sending, FRAME_MESSAGE, line.body, line.size);
        else if (access(path, F_OK) == 0)
            outbox_add(&server->outbox, path);
    }
    if (!is_open)
        close_pipe(server, STREAM_MESSAGES);
}

static bool pass_output(struct server *server, enum stream stream)
{
    char block[FRAME_BLOCK];
    ssize_t size = read(server->pipes[stream], block, sizeof(block));
    if (size > 0)
        frame_put(&server->sending, stream == STREAM_OUTPUT ? FRAME_OUTPUT : FRAME_ERROR_OUTPUT,
                  block, size);
    if (!size)
        close_pipe(server, stream);
    return size > 0;
}

static void pass_input(struct server *server)
{
    long size = queue_drain(&server->input, server->pipes[STREAM_INPUT]);
    if (size > 0)
        frame_put_number(&server->sending, FRAME_TAKEN, size);
    if (size < 0 || (server->input_has_ended && !queue_size(&server->input)))
        close_pipe(server, STREAM_INPUT);
}

/** Waits for up to a second, and moves what can be moved. */
static void exchange(struct server *server)
{
    bool has_room = queue_size(&server->sending) < FRAME_MAX_SIZE;
    bool has_input = queue_size(&server->input) || server->input_has_ended;
    struct pollfd waits[STREAM_COUNT + 2] = {
        [STREAM_INPUT] = {has_input ? server->pipes[STREAM_INPUT] : -1, POLLOUT, 0},
        [STREAM_COUNT] = {STDIN_FILENO, POLLIN, 0},
        {queue_size(&server->sending) ? STDOUT_FILENO : -1, POLLOUT, 0},
    };
    for (int stream = STREAM_OUTPUT; stream < STREAM_COUNT; stream++)
        waits[stream] = (struct pollfd){has_room ? server->pipes[stream] : -1, POLLIN, 0};
    if (poll(waits, COUNT_OF(waits), 1000) == 0 && server->verb && has_room)
        frame_put_number(&server->sending, FRAME_TIME, clock_read(CLOCK_REALTIME));
    if (waits[STREAM_INPUT].revents)
        pass_input(server);
    for (int stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++)
        if (waits[stream].revents)
            pass_output(server, stream);
    if (waits[STREAM_MESSAGES].revents)
        pass_messages(server);
    server->is_cut |= waits[STREAM_COUNT].revents && !queue_fill(&server->received, STDIN_FILENO);
    obey_all(server);
    server->is_cut |= queue_drain(&server->sending, STDOUT_FILENO) < 0 || is_told_to_end;
}

static _Noreturn void run_child(struct server *server, const int ends[STREAM_COUNT])
{
    signal(SIGPIPE, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGHUP, SIG_DFL);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        close(server->pipes[stream]);
        if (stream != STREAM_MESSAGES && dup2(ends[stream], stream) >= 0)
            close(ends[stream]);
    }
    stderr = fdopen(ends[STREAM_MESSAGES], "w") ?: stderr;
    setvbuf(stderr, NULL, _IONBF, 0);
    server->become_verb(server->words.count - 1, server->words.items);
    abort();
}

/** The second word is a name for the output, which goes into our folder. */
static struct error *start_verb_here(struct server *server)
{
    struct error *error = outbox_open(&server->outbox);
    if (error)
        return error;
    char *output;
    if (server->words.count < 2 || !vector_push(&server->words, NULL) ||
        asprintf(&output, "--output=%s/%s", server->outbox.folder, server->words.items[1]) < 0)
        return error_no_memory();
    free(server->words.items[1]);
    server->words.items[1] = output;

    int ends[STREAM_COUNT];
    for (int stream = 0, pair[2]; stream < STREAM_COUNT; stream++) {
        if (pipe2(pair, O_CLOEXEC) != 0)
            return error_os(errno, "cannot start");
        server->pipes[stream] = pair[stream == STREAM_INPUT];
        ends[stream] = pair[stream != STREAM_INPUT];
        fcntl(server->pipes[stream], F_SETFL, O_NONBLOCK);
    }
    pid_t child = fork();
    if (child < 0)
        return error_os(errno, "cannot start");
    if (child == 0)
        run_child(server, ends);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        close(ends[stream]);
    server->verb = child;
    return NULL;
}

static void send_until_done(struct server *server, bool (*is_done)(const struct server *))
{
    while (!server->is_cut && !is_done(server)) {
        while (queue_size(&server->sending) < FRAME_BLOCK &&
               outbox_send(&server->outbox, &server->sending))
            continue;
        exchange(server);
    }
}

static bool verb_has_ended(const struct server *server)
{
    return server->pipes[STREAM_MESSAGES] < 0;
}

static bool all_is_sent(const struct server *server)
{
    return !queue_size(&server->sending) && server->outbox.fd < 0 &&
           server->outbox.sent == server->outbox.paths.count;
}

/** As when a terminal hangs up. A job that ignores that runs on, unrecorded. */
static void hang_up(struct server *server)
{
    kill(server->verb, SIGHUP);
    for (int stream = 0; stream < STREAM_MESSAGES; stream++)
        close_pipe(server, stream);
    for (int64_t deadline = clock_now() + TIME_TO_END; waitpid(server->verb, NULL, WNOHANG) == 0;) {
        if (clock_now() > deadline)
            kill(server->verb, SIGKILL);
        clock_sleep(10 * MILLISECOND);
    }
}

static void finish(struct server *server)
{
    while (waitpid(server->verb, &server->status, 0) < 0 && errno == EINTR)
        continue;
    server->verb = 0;
    // What the pipes hold now; a daemon may write to them for ever.
    for (int stream = STREAM_OUTPUT; stream <= STREAM_ERRORS; stream++) {
        int capacity = fcntl(server->pipes[stream], F_GETPIPE_SZ);
        while (capacity > 0 && pass_output(server, stream))
            capacity -= FRAME_BLOCK;
        close_pipe(server, stream);
    }
    outbox_add_rest(&server->outbox);
    send_until_done(server, all_is_sent);
    scoped_outbox(&server->outbox); // before the user is back at the prompt
    frame_put_number(&server->sending, FRAME_EXIT, server->status);
    while (!server->is_cut && queue_size(&server->sending))
        exchange(server);
}

struct error *ssh_serve(void (*become_verb)(int argc, char **argv))
{
    close(IMAGE_FD);
    prctl(PR_SET_NAME, "gputap");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, on_ending);
    signal(SIGHUP, on_ending);
    fcntl(STDOUT_FILENO, F_SETFL, O_NONBLOCK);
    SCOPED(server)
    struct server server = {.become_verb = become_verb, .pipes = {-1, -1, -1, -1}, .status = -1};
    struct utsname system;
    uname(&system);
    frame_put(&server.sending, FRAME_HELLO, system.nodename, strlen(system.nodename));
    while (!server.is_cut && !server.may_run)
        exchange(&server);
    struct error *error = server.is_cut ? NULL : start_verb_here(&server);
    if (error || server.is_cut)
        return error;
    obey_all(&server);
    send_until_done(&server, verb_has_ended);
    if (server.is_cut)
        hang_up(&server);
    else
        finish(&server);
    return NULL;
}
