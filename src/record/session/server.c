#include "record/session/server.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/thread.h"
#include "record/session/folder.h"
#include "record/session/last_words.h"

#define CALLER_PATIENCE (10 * SECOND)
#define PAUSE_WITHOUT_DESCRIPTORS (100 * MILLISECOND)

struct session_server {
    struct session_name name;
    int folder, listener, closing;
    _Atomic bool is_withdrawn;
    session_answer *answer; // set while the acceptor runs
    void *context;
    pthread_t acceptor;
};

struct call {
    struct session_server *server;
    int connection;
    pthread_t thread;
};

typedef VECTOR(struct call *) call_list;

static void *answer_call(void *context)
{
    struct call *call = context;
    SCOPED(fd) int connection = call->connection;
    SCOPED(buffer) struct buffer bytes = {0}, reply = {0};
    if (!session_receive(connection, &bytes, clock_now() + CALLER_PATIENCE) || !bytes.size)
        return NULL;
    SCOPED(session_request) struct session_request request = {0};
    SCOPED(error) struct error *error = session_request_decode(&bytes, &request);
    if (error)
        session_reply_encode(&(struct session_reply){.error = error->message}, &reply);
    else
        call->server->answer(call->server->context, &request, &reply);
    session_send(connection, &reply, clock_now() + CALLER_PATIENCE);
    return NULL;
}

static void take_calls(struct session_server *server, call_list *calls)
{
    for (;;) {
        SCOPED(fd)
        int connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (connection < 0)
            break;
        SCOPED(memory) struct call *call = malloc(sizeof(*call));
        if (session_peer(connection) < 0 || !call || !vector_reserve(calls, calls->count + 1))
            continue;
        *call = (struct call){.server = server, .connection = connection};
        if (pthread_create(&call->thread, NULL, answer_call, call) != 0)
            continue;
        take_fd(&connection);
        calls->items[calls->count++] = TAKE(call);
    }
    if (errno != EAGAIN)
        clock_sleep(PAUSE_WITHOUT_DESCRIPTORS);
}

static void join_calls(call_list *calls, int (*join)(pthread_t, void **))
{
    for (size_t i = calls->count; i--;)
        if (join(calls->items[i]->thread, NULL) == 0) {
            free(calls->items[i]);
            calls->items[i] = calls->items[--calls->count];
        }
}

static void *accept_calls(void *context)
{
    struct session_server *server = context;
    SCOPED(vector) call_list calls = {0};
    struct pollfd events[] = {{.fd = server->closing, .events = POLLIN},
                              {.fd = server->listener, .events = POLLIN}};
    while (!events[0].revents) {
        poll(events, COUNT_OF(events), -1);
        join_calls(&calls, pthread_tryjoin_np);
        take_calls(server, &calls);
    }
    join_calls(&calls, pthread_join);
    return NULL;
}

struct error *session_server_open(const char *name, struct session_server **out)
{
    SCOPED(memory) struct session_server *server = calloc(1, sizeof(*server));
    if (!server)
        return error_no_memory();
    SCOPED(fd) int folder = -1, closing = eventfd(0, EFD_CLOEXEC);
    if (closing < 0)
        return error_os(errno, "cannot open a session");
    struct error *error;
    if ((error = session_name_check(name)) || (error = session_folder_open(true, &folder)) ||
        (error = session_folder_claim(folder, name, &server->listener)))
        return error;
    last_words_forget(folder, name);
    snprintf(server->name.text, sizeof(server->name.text), "%s", name);
    server->folder = take_fd(&folder);
    server->closing = take_fd(&closing);
    *out = TAKE(server);
    return NULL;
}

struct error *session_server_start(struct session_server *server, session_answer *answer,
                                   void *context)
{
    server->answer = answer;
    server->context = context;
    int failure = thread_start(&server->acceptor, accept_calls, server);
    if (!failure)
        return NULL;
    server->answer = NULL;
    return error_os(failure, "cannot start the session's thread");
}

void session_server_withdraw(struct session_server *server, const struct buffer *last_words)
{
    if (atomic_exchange(&server->is_withdrawn, true))
        return;
    if (last_words)
        last_words_leave(server->folder, server->name.text, last_words);
    session_folder_release(server->folder, server->name.text);
}

void session_server_close(struct session_server *server)
{
    if (!server)
        return;
    session_server_withdraw(server, NULL);
    if (server->answer) {
        eventfd_write(server->closing, 1);
        pthread_join(server->acceptor, NULL);
    }
    close(server->listener);
    close(server->closing);
    close(server->folder);
    free(server);
}
