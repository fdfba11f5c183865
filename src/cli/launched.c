#include "cli/launched.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "cli/cli.h"
#include "record/launch/program.h"
#include "record/launch/signals.h"

/** So that no file of ours gets their numbers. The job finds them closed, as they were. */
static void fill_standard_files(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

/** Whoever is at the other end of a pipe learns when the job closes it, not when we do. */
static void let_go_of_inherited_files(const struct capture_request *request)
{
    SCOPED(fd) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    dup2(nothing, STDIN_FILENO);
    if (request->prints_summary != CHOICE_YES)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (request->output && strstr(request->output, "/fd/"))
        return;
    SCOPED(vector) pid_list open_fds = {0};
    proc_list(&open_fds, "/proc/self/fd");
    VECTOR_EACH (fd, &open_fds)
        if (*fd > STDERR_FILENO && fcntl(*fd, F_GETFD) == 0)
            close(*fd);
}

static struct error *check_program(const char *command, struct environment *environment,
                                   struct error **why)
{
    char path[PATH_MAX];
    enum program_kind kind =
        program_find(command, environment_get(environment->all.items, "PATH"), path);
    if (!kind)
        return NULL;
    *why = program_explain(kind, path);
    cli_say("gputap: %s", (*why)->message);
    cli_say("gputap: it runs unrecorded%s",
            kind == PROGRAM_STATIC ? "; programs that it starts are recorded" : "");
    // musl's loader would take the probe, and fail.
    return kind == PROGRAM_MUSL ? environment_drop_probe(environment) : NULL;
}

struct error *launched_supervise(const struct capture_request *request, enum flag_verb verb,
                                 struct launched *launched)
{
    uint32_t sources = verb == FOR_LAUNCH ? UINT32_MAX : request->capture.sources;
    struct supervisor_options options = {
        .variables = request->variables,
        .injects_cuda = sources & SOURCE_BIT(WIRE_SOURCE_GPU) ||
                        request->capture.settings.trigger == WIRE_TRIGGER_PROFILER_API,
        .injects_nvtx = sources & SOURCE_BIT(WIRE_SOURCE_NVTX),
        .traces_forks = request->capture.settings.traces_forks,
    };
    return supervisor_open(&options, &launched->supervisor);
}

struct error *launched_open(const struct capture_request *request, enum flag_verb verb,
                            struct launched *launched)
{
    fill_standard_files();
    signals_hold();
    struct error *error = launched_supervise(request, verb, launched);
    if (error)
        return error;
    struct environment *environment = supervisor_environment(launched->supervisor);
    if ((error = check_program(request->operands[0], environment, &launched->unprobed)))
        return error;
    struct job_options job = {
        .command = request->operands,
        .environment = environment->all.items,
        .waits_for_orphans = !request->leaves_orphans,
        .say = cli_say,
    };
    if ((error = job_create(&job, &launched->job)))
        return error;
    let_go_of_inherited_files(request);
    return supervisor_start(launched->supervisor, job_pid(launched->job));
}

void scoped_launched(struct launched *launched)
{
    error_free(TAKE(launched->unprobed));
    job_free(TAKE(launched->job));
    supervisor_close(TAKE(launched->supervisor));
}

struct error *launched_run(struct launched *launched)
{
    launched->has_run = true;
    return launched->job ? job_run(launched->job) : NULL;
}

int launched_follow(struct launched *launched)
{
    int status = job_follow(launched->job);
    char mishap[96];
    if (WIFSIGNALED(status))
        snprintf(mishap, sizeof(mishap), "the job was ended by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    launched->has_ended = true;
    supervisor_end(launched->supervisor, WIFSIGNALED(status) ? mishap : NULL);
    return status;
}

void launched_end_as(int status)
{
    fflush(stdout);
    if (WIFSIGNALED(status))
        signal_suffer(WTERMSIG(status));
    // The first process of a PID namespace cannot signal itself.
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
