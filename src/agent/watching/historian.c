// Passes questions to the answerer, which runs only while it is needed, and answers to the server.
#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <zstd.h>

#include "agent/watching/answerer.h"
#include "agent/watching/parts.h"
#include "base/errand.h"
#include "base/http_client.h"
#include "base/lock.h"
#include "console/plans/questions.h"
#include "trace/store/layout.h"

#define MOST_QUESTIONS 32
#define LOOK_INTERVAL_MS 100
#define TIME_TO_END (5 * SECOND)
#define READ_SIZE (64 << 10)
#define DELIVERY_TRIES 3

struct question {
    struct historian *historian;
    struct errand *errand; // NULL for a free place
    char *task, *target;
    _Atomic bool is_cancelled, is_over;
};

struct historian {
    struct agent *agent;
    _Atomic bool is_stopping;

    pthread_mutex_t questions_lock;
    struct question questions[MOST_QUESTIONS];

    pthread_mutex_t answerer_lock;
    struct errand *answerer; // or NULL
    int sockets[2];          // ours and the answerer's
    struct error *failure;   // of the last answerer; its errand's while that lasts
};

static void run_answerer(void *context)
{
    struct historian *historian = context;
    SCOPED(fd) int socket = historian->sockets[1];
    const char *words[] = {"answerer", HISTORY_FOLDER, agent_node(historian->agent), NULL};
    struct child child = {.words = words,
                          .files = {socket, -1},
                          .patience = CHILD_FOR_EVER,
                          .most_bytes = RLIM_INFINITY,
                          .is_cancelled = &historian->is_stopping,
                          .folder = agent_data(historian->agent)};
    bool was_short = false;
    SCOPED(error) struct error *error = agent_run_child(historian->agent, &child, NULL, &was_short);
    historian->failure =
        was_short ? error_new(ERROR_FAILED, "the answer needs more memory than the agent may use; "
                                            "choose a shorter range, or raise memory_limit_bytes")
                  : TAKE(error);
}

/** With its lock. Whether no answerer runs now. */
static bool await_answerer(struct historian *historian, int64_t patience)
{
    if (historian->answerer && errand_finish(historian->answerer, clock_now() + patience)) {
        close(historian->sockets[0]);
        historian->answerer = NULL;
    }
    return !historian->answerer;
}

static struct error *pass_on(struct historian *historian, const char *target, int answer)
{
    HOLD(&historian->answerer_lock);
    if (historian->answerer && answerer_send(historian->sockets[0], target, answer))
        return NULL;
    if (!await_answerer(historian, TIME_TO_END))
        return error_new(ERROR_BUSY, "the node is busy with other questions; ask again later");
    error_free(TAKE(historian->failure));
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, historian->sockets) != 0)
        return error_os(errno, "cannot read the history");
    if (answerer_send(historian->sockets[0], target, answer) &&
        (historian->answerer = errand_start(run_answerer, historian)))
        return NULL;
    close(historian->sockets[0]);
    close(historian->sockets[1]);
    return error_no_memory();
}

static struct error *read_answer(struct question *question, int socket, struct buffer *answer)
{
    int64_t deadline = clock_now() + QUESTION_PATIENCE_S * SECOND;
    while (!question->is_cancelled && clock_now() < deadline) {
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, LOOK_INTERVAL_MS) <= 0)
            continue;
        uint8_t *room = buffer_room(answer, READ_SIZE);
        ssize_t size = room ? read(socket, room, READ_SIZE) : 0;
        if (size <= 0)
            return room ? NULL : error_no_memory();
        answer->size += size;
    }
    return error_new(ERROR_BUSY, "the answer takes too long; choose a shorter range");
}

static bool is_whole(const struct buffer *answer)
{
    size_t size = answer->size - STATUS_DIGITS;
    return answer->size > STATUS_DIGITS &&
           ZSTD_findFrameCompressedSize(answer->data + STATUS_DIGITS, size) == size;
}

/** No error and no whole answer means that the answerer just then ended for being idle. */
static struct error *try_answerer(struct question *question, struct buffer *answer)
{
    struct historian *historian = question->historian;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_os(errno, "cannot read the history");
    SCOPED(fd) int ours = ends[0];
    struct error *error = pass_on(historian, question->target, ends[1]);
    close(ends[1]);
    answer->size = 0;
    if (error || (error = read_answer(question, ours, answer)) || is_whole(answer))
        return error;
    HOLD(&historian->answerer_lock);
    return await_answerer(historian, TIME_TO_END) && historian->failure
               ? error_new(ERROR_FAILED, "%s", historian->failure->message)
               : NULL;
}

static struct error *find_answer(struct question *question, struct buffer *answer)
{
    char marker[PATH_MAX];
    path_in_data(question->historian->agent, HISTORY_FOLDER "/" STORE_MARKER, marker);
    if (access(marker, F_OK) != 0)
        return error_new(ERROR_NOT_FOUND, "this node has no history yet; apply a plan to it");
    for (int tries = 0; tries < 2; tries++) {
        struct error *error = try_answerer(question, answer);
        if (error || is_whole(answer))
            return error;
    }
    return error_new(ERROR_BUSY, "the reading of the history was cut short; ask again");
}

static void deliver(struct question *question, const struct buffer *answer)
{
    SCOPED(buffer) struct buffer path = {0};
    buffer_text(&path, "agent/history/");
    http_escape(&path, question->task);
    buffer_printf(&path, "?status=%.*s", STATUS_DIGITS, (const char *)answer->data);
    for (int tries = 0; tries < DELIVERY_TRIES && !question->is_cancelled; tries++) {
        SCOPED(error)
        struct error *error =
            agent_send(question->historian->agent, "PUT", buffer_string(&path),
                       answer->data + STATUS_DIGITS, answer->size - STATUS_DIGITS, NULL);
        if (!error || error->code == ERROR_NOT_FOUND)
            return;
        clock_sleep(SECOND);
    }
}

static void answer_question(void *context)
{
    struct question *question = context;
    SCOPED(buffer) struct buffer answer = {0};
    SCOPED(error) struct error *error = find_answer(question, &answer);
    if (error)
        answer_pack(error, NULL, &answer);
    if (is_whole(&answer))
        deliver(question, &answer);
    question->is_over = true;
}

/** With their lock. Whether its place is free now. */
static bool clear(struct question *question, int64_t deadline)
{
    if (question->errand && !errand_finish(question->errand, deadline))
        return false;
    free(question->task);
    free(question->target);
    *question = (struct question){0};
    return true;
}

#define EACH_QUESTION(question, historian)                                                         \
    for (struct question *question = (historian)->questions;                                       \
         question < (historian)->questions + MOST_QUESTIONS; question++)

struct error *historian_start(struct agent *agent, struct historian **out)
{
    if (!(*out = malloc(sizeof(**out))))
        return error_no_memory();
    **out = (struct historian){.agent = agent,
                               .questions_lock = PTHREAD_MUTEX_INITIALIZER,
                               .answerer_lock = PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void historian_ask(struct historian *historian, const char *task, const char *target)
{
    HOLD(&historian->questions_lock);
    struct question *place = NULL;
    EACH_QUESTION(question, historian)
    {
        if (clear(question, 0))
            place = question;
        else if (strcmp(question->task, task) == 0)
            return;
    }
    if (!place)
        return;
    place->historian = historian;
    place->task = strdup(task);
    place->target = strndup(target, QUESTION_MOST_BYTES - 1);
    if (place->task && place->target)
        place->errand = errand_start(answer_question, place);
}

void historian_cancel(struct historian *historian, const char *task)
{
    HOLD(&historian->questions_lock);
    EACH_QUESTION(question, historian)
    if (question->errand && strcmp(question->task, task) == 0)
        question->is_cancelled = true;
}

void historian_list_tasks(struct historian *historian, json_t *ids)
{
    HOLD(&historian->questions_lock);
    EACH_QUESTION(question, historian)
    if (question->errand && !question->is_cancelled && !question->is_over)
        json_array_append_new(ids, json_string(question->task));
}

void historian_stop(struct historian *historian)
{
    if (!historian)
        return;
    historian->is_stopping = true;
    EACH_QUESTION(question, historian)
    question->is_cancelled = true;
    bool has_ended = true;
    EACH_QUESTION(question, historian)
    has_ended &= clear(question, clock_now() + TIME_TO_END);
    if (!has_ended || !await_answerer(historian, TIME_TO_END))
        return;
    error_free(historian->failure);
    free(historian);
}
