// A node's recorder: `profile` for processes that somebody else starts.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/address.h"
#include "base/clock.h"
#include "base/proc.h"
#include "cli/cli.h"
#include "cli/launched.h"
#include "cli/nodes/nodes.h"
#include "cli/saving.h"
#include "record/nodes/board.h"
#include "record/nodes/node_pattern.h"

#define TICK_MS 50
#define WAIT_FOR_RANKS (10 * SECOND)
#define WAIT_FOR_WORKERS (2 * SECOND)
#define WAIT_WHILE_JOB_RUNS (600 * SECOND) // in case the one who is to tell us has been killed
#define TIME_TO_EXIT SECOND                // for processes, once the command has
#define TIME_FOR_OTHER_NODES SECOND        // to end their windows, before ours ends the job

struct recorder {
    const struct node_ticket *ticket;
    struct capture_request request;
    struct launched launched;
    struct output_request output;
    struct report_slip slip;
    char pattern[PATH_MAX];
    int listener;
    pthread_t thread;

    VECTOR(struct node_request) joined; // that still run
    long awaited;                       // ranks that have yet to join
    int64_t last_busy, job_end, window_end;
    bool ended_job;

    struct capture_result result;
    _Atomic bool interrupted, has_recorded, has_failed;
};

/** Standard error stays open, which makes Open MPI wait for us. Whoever started Ray would too. */
static void leave_the_job(struct recorder *recorder)
{
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    cli_catch_signals(&recorder->interrupted);
    SCOPED(vector) pid_list open_fds = {0};
    proc_list(&open_fds, "/proc/self/fd");
    VECTOR_EACH (fd, &open_fds)
        if (*fd > STDERR_FILENO && *fd != recorder->listener)
            close(*fd);
    SCOPED(fd) int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    dup2(nothing, STDOUT_FILENO);
    if (recorder->request.node_mode == NODES_RAY)
        dup2(nothing, STDERR_FILENO);
    else
        fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    board_enter(recorder->ticket->board, &recorder->slip);
    // Each process adds its own to what we answer.
    unsetenv("LD_PRELOAD");
    unsetenv("CUDA_INJECTION64_PATH");
    unsetenv("NVTX_INJECTION64_PATH");
    recorder->request.variables[0] = NULL;
}

static bool is_of_this_run(const struct recorder *recorder)
{
    SCOPED(memory) char *name = NULL;
    SCOPED(error)
    struct error *error = output_name(recorder->output.pattern, &recorder->output.facts, &name);
    struct stat old;
    return !error && stat(name, &old) == 0 && nanoseconds_of(old.st_mtim) > recorder->ticket->began;
}

/** Two nodes may share a name, and the job may come back to one that it had left. */
static struct error *choose_output(struct recorder *recorder, pid_t first)
{
    struct output_request *output = &recorder->output;
    *output = launched_output(&recorder->launched, &recorder->request);
    output->facts.pid = first;
    bool is_taken = recorder->slip.has_namesake || is_of_this_run(recorder);
    SCOPED(error) struct error *error = is_taken ? NULL : outputs_check(output);
    if (!is_taken && (!error || recorder->request.node_mode != NODES_RAY))
        return TAKE(error);
    node_spare_pattern(output->pattern, recorder->pattern);
    output->pattern = recorder->pattern;
    return outputs_check(output);
}

static void *record(void *context)
{
    struct recorder *recorder = context;
    SCOPED(outputs) struct outputs *outputs = NULL;
    SCOPED(error)
    struct error *error = launched_record(&recorder->launched, &recorder->request,
                                          &recorder->output, &outputs, &recorder->result);
    SCOPED(error)
    struct error *unexported =
        outputs ? saving_finish(&recorder->request, outputs, &recorder->result, false) : NULL;
    if (error || unexported)
        cli_say("gputap: %s", (error ?: unexported)->message);
    recorder->has_failed =
        unexported || (error && error->code != ERROR_NOT_FOUND && error->code != ERROR_UNSUPPORTED);
    recorder->has_recorded = true;
    return NULL;
}

static struct error *start(struct recorder *recorder, pid_t first)
{
    struct launched *launched = &recorder->launched;
    if (chdir(recorder->ticket->folder) != 0 && *recorder->request.output != '/')
        return error_new(ERROR_FAILED,
                         "this node has no folder '%s'; give -o a full path that all nodes have",
                         recorder->ticket->folder);
    recorder->request.capture.interrupted = &recorder->interrupted;
    struct error *error = launched_supervise(&recorder->request, FOR_PROFILE, launched)
                              ?: choose_output(recorder, first);
    if (!error && recorder->request.node_mode == NODES_RAY)
        supervisor_ignore(launched->supervisor, is_ray_service);
    if (error || (error = supervisor_start(launched->supervisor, 0)))
        return error;
    int failure = pthread_create(&recorder->thread, NULL, record, recorder);
    while (!failure && !launched->has_run && !recorder->has_recorded)
        clock_sleep(MILLISECOND);
    return failure ? error_os(failure, "cannot start a thread") : NULL;
}

static void answer_caller(struct recorder *recorder, struct buffer *answer)
{
    if (poll(&(struct pollfd){recorder->listener, POLLIN, 0}, 1, TICK_MS) <= 0)
        return;
    SCOPED(fd) int fd = accept4(recorder->listener, NULL, NULL, SOCK_CLOEXEC);
    struct node_request request;
    if (socket_peer(fd).uid != geteuid() || poll(&(struct pollfd){fd, POLLIN, 0}, 1, 1000) <= 0 ||
        recv(fd, &request, sizeof(request), 0) != sizeof(request) || request.pid <= 1 ||
        !vector_push(&recorder->joined, request))
        return;
    send(fd, answer->data, answer->size, MSG_NOSIGNAL);
    recorder->awaited--;
    recorder->last_busy = clock_now();
}

static bool has_processes(struct recorder *recorder)
{
    size_t kept = 0;
    VECTOR_EACH (process, &recorder->joined)
        if (proc_runs(process->pid))
            recorder->joined.items[kept++] = *process;
    recorder->joined.count = kept;
    if (kept || recorder->request.leaves_orphans)
        return kept;
    SCOPED(vector) pid_list members = {0};
    return !supervisor_processes(recorder->launched.supervisor, &members) || members.count;
}

static bool is_over(struct recorder *recorder)
{
    int64_t now = clock_now();
    bool is_told = *recorder->slip.path;
    if (is_told && !recorder->job_end && !board_job_runs(recorder->ticket->board))
        recorder->job_end = now;
    if (has_processes(recorder)) {
        recorder->last_busy = now;
        return recorder->job_end && now - recorder->job_end > TIME_TO_EXIT;
    }
    int64_t patience = recorder->awaited > 0 ? WAIT_FOR_RANKS : 0;
    if (recorder->request.node_mode == NODES_RAY)
        patience = is_told ? WAIT_WHILE_JOB_RUNS : WAIT_FOR_WORKERS;
    return recorder->job_end || now - recorder->last_busy >= patience;
}

static void end_job_if_due(struct recorder *recorder)
{
    int number = recorder->request.kill_signal;
    if (!recorder->has_recorded || recorder->has_failed || !recorder->result.window_ended ||
        recorder->interrupted || !number || recorder->ended_job)
        return;
    recorder->window_end = recorder->window_end ?: clock_now();
    if (clock_now() - recorder->window_end < TIME_FOR_OTHER_NODES)
        return;
    VECTOR_EACH (process, &recorder->joined) {
        if (!process->is_ours_to_end)
            continue;
        if (!recorder->ended_job)
            cli_say("Ending the job with signal %d (%s); --kill none would let it run", number,
                    strsignal(number));
        recorder->ended_job = true;
        kill(getpgid(process->pid) == process->pid ? -process->pid : process->pid, number);
    }
}

/** It goes on answering after its window, or the next process would start another. */
static void serve(struct recorder *recorder, pid_t first)
{
    SCOPED(buffer) struct buffer answer = {0};
    SCOPED(error) struct error *error = start(recorder, first);
    if (error) {
        recorder->has_failed = true;
        buffer_printf(&answer, "%c%s", NODE_REFUSAL, error->message);
        answer_caller(recorder, &answer);
        return;
    }
    VECTOR_EACH (variable, &supervisor_environment(recorder->launched.supervisor)->changed)
        buffer_whole_text(&answer, *variable);
    const char *ranks = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    recorder->awaited = strtol(ranks ?: "1", NULL, 10);
    recorder->last_busy = clock_now();
    while (!recorder->interrupted && !is_over(recorder)) {
        end_job_if_due(recorder);
        answer_caller(recorder, &answer);
    }
    close(recorder->listener);
    recorder->launched.has_ended = true;
    supervisor_end(recorder->launched.supervisor, NULL);
    pthread_join(recorder->thread, NULL);
}

void node_record(const struct node_ticket *ticket, int listener, pid_t first)
{
    static struct recorder recorder;
    recorder.ticket = ticket;
    recorder.listener = listener;
    error_free(node_read_options(ticket, &recorder.request)); // as our parent just did
    leave_the_job(&recorder);
    serve(&recorder, first);
    scoped_launched(&recorder.launched);
    board_leave(&recorder.slip, recorder.has_failed, recorder.ended_job);
    _exit(EXIT_SUCCESS);
}
