// A session's answers.
#include <ctype.h>
#include <limits.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "cli/session/call.h"
#include "cli/session/state.h"

#define WAIT_FOR_JOB (5 * SECOND) // to end, after the signal of a shutdown
#define LOOK_INTERVAL (5 * MILLISECOND)
#define LONGEST_PROGRAM_NAME 40

static struct session_reply describe(struct session_host *host)
{
    HOLD(&host->lock);
    return (struct session_reply){
        .state = host->state,
        .pid = job_pid(host->launched->job),
        .age = clock_now() - host->started,
        .trace_count = host->trace_count,
        .command = (const char *)host->command.data,
    };
}

static void reply_with(struct session_host *host, const struct error *error, struct buffer *out)
{
    struct session_reply reply = describe(host);
    reply.error = error ? error->message : NULL;
    reply.is_usage_error = error && error->code == ERROR_USAGE;
    session_reply_encode(&reply, out);
}

static void refuse(struct session_host *host, const char *why, struct buffer *out)
{
    SCOPED(error) struct error *error = error_new(ERROR_FAILED, "%s", why);
    reply_with(host, error, out);
}

/** While no capture runs. */
static void tell_outcome(struct session_host *host, const char *note, struct buffer *out)
{
    struct session_outcome *outcome = &host->outcome;
    struct session_reply reply = describe(host);
    reply.error = outcome->error ? outcome->error->message : NULL;
    reply.note = note;
    reply.traces = outcome->traces;
    reply.wants_summary = outcome->wants_summary;
    session_reply_encode(&reply, out);
    session_outcome_clear(outcome);
}

static void answer_start(struct session_host *host, const struct session_request *request,
                         struct buffer *out)
{
    enum session_state state = describe(host).state;
    if (state != SESSION_IDLE) {
        refuse(host,
               state == SESSION_WAITING
                   ? "the session is waiting to record already; end that with 'gputap stop'"
                   : "the session is recording already; end that with 'gputap stop'",
               out);
        return;
    }
    SCOPED(error) struct error *error = session_capture_start(host, request);
    if (!error && describe(host).state == SESSION_IDLE && host->outcome.error)
        tell_outcome(host, NULL, out);
    else
        reply_with(host, error, out);
}

static void answer_stop(struct session_host *host, struct buffer *out)
{
    bool was_running = session_capture_finish(host, true);
    const struct session_outcome *outcome = &host->outcome;
    char note[sizeof(outcome->note) + 64] = "";
    if (!was_running || outcome->ended_with_job)
        snprintf(note, sizeof(note), "the recording had ended %s%s%s",
                 outcome->ended_with_job ? "with the program" : "by itself",
                 *outcome->note ? ": " : "", outcome->note);
    if (outcome->is_untold)
        tell_outcome(host, note, out);
    else
        refuse(host, "the session is not recording; begin with 'gputap start'", out);
}

static void end_session(struct session_host *host, const struct buffer *last_words)
{
    session_server_withdraw(host->server, last_words);
    HOLD(&host->lock);
    host->state = SESSION_ENDED;
}

static void answer_shutdown(struct session_host *host, int signal, struct buffer *out)
{
    struct launched *launched = host->launched;
    session_capture_finish(host, true);
    end_session(host, NULL);
    if (signal)
        job_kill(launched->job, signal);
    for (int64_t deadline = clock_now() + WAIT_FOR_JOB;
         signal && !launched->has_ended && clock_now() < deadline;)
        clock_sleep(LOOK_INTERVAL);
    // A capture that was called off is no failure of the shutdown.
    if (host->outcome.error && host->outcome.error->code == ERROR_NOT_FOUND)
        error_free(TAKE(host->outcome.error));
    char note[128] = "";
    if (!launched->has_ended)
        snprintf(note, sizeof(note), "the program, process %d, %s", job_pid(launched->job),
                 signal ? "was signalled but is still running" : "runs on");
    tell_outcome(host, note, out);
}

static void answer(void *context, const struct session_request *request, struct buffer *out)
{
    struct session_host *host = context;
    if (request->verb == SESSION_DESCRIBE) {
        reply_with(host, NULL, out);
        return;
    }
    HOLD(&host->turn);
    if (describe(host).state == SESSION_ENDED)
        return; // the caller looks for last words
    if (request->verb == SESSION_START)
        answer_start(host, request, out);
    else if (request->verb == SESSION_STOP)
        answer_stop(host, out);
    else
        answer_shutdown(host, request->signal, out);
}

static void name_after_program(const char *command, struct session_name *name)
{
    const char *program = basename(command);
    int length = 0;
    while (length < LONGEST_PROGRAM_NAME && isalnum((unsigned char)program[length]))
        length++;
    snprintf(name->text, sizeof(name->text), "%.*s%s-%d", length, program, length ? "" : "job",
             getpid());
}

struct error *session_host_open(const struct capture_request *request, struct launched *launched,
                                struct session_host **out)
{
    SCOPED(memory) struct session_host *host = malloc(sizeof(*host));
    SCOPED(buffer) struct buffer command = {0};
    for (size_t i = 0; i < request->operand_count; i++)
        buffer_printf(&command, "%s%s", i ? " " : "", request->operands[i]);
    command.size = MIN(command.size, PATH_MAX);
    buffer_string(&command);
    if (!host || command.failed)
        return error_no_memory();
    *host = (struct session_host){
        .request = request,
        .launched = launched,
        .command = command,
        .started = clock_now(),
        .turn = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    struct session_name name;
    struct error *error = session_name_expand(request->session, &name);
    if (!request->session)
        name_after_program(request->operands[0], &name);
    if (error || (error = session_server_open(name.text, &host->server)))
        return error;
    command = (struct buffer){0};
    *out = TAKE(host);
    return NULL;
}

struct error *session_host_serve(struct session_host *host)
{
    return session_server_start(host->server, answer, host);
}

static void see_out(struct session_host *host, int status)
{
    HOLD(&host->turn);
    session_capture_finish(host, false);
    char note[128];
    int our_signal = job_killed_by(host->launched->job);
    if (our_signal)
        snprintf(note, sizeof(note), "the session is over: gputap ended the program with signal %d",
                 our_signal);
    else
        snprintf(note, sizeof(note), "the session is over: the program %s %d",
                 WIFSIGNALED(status) ? "was ended by signal" : "exited with status",
                 WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    SCOPED(buffer) struct buffer last_words = {0};
    if (host->outcome.is_untold && host->launched->has_run)
        tell_outcome(host, note, &last_words);
    end_session(host, last_words.size ? &last_words : NULL);
}

void session_host_close(struct session_host *host, int job_status)
{
    if (!host)
        return;
    see_out(host, job_status);
    session_server_close(host->server);
    buffer_free(&host->command);
    free(host);
}
