#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include "record/launch/family.h"
#include "record/launch/job_state.h"
#include "record/launch/signals.h"

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

static _Noreturn void become_command(const struct job_options *options, int starter)
{
    char go;
    if (read(starter, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    signals_hand_down();
    environ = (char **)options->environment; // whose PATH counts
    execvp(options->command[0], options->command);
    int failure = errno;
    send(starter, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

struct error *job_create(const struct job_options *options, struct job **out)
{
    SCOPED(job) struct job *job = calloc(1, sizeof(*job));
    if (!job)
        return error_no_memory();
    *job = (struct job){
        .options = *options,
        .starter = -1,
        .signals = signalfd(-1, signals_held(), SFD_CLOEXEC | SFD_NONBLOCK),
        .wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .witness = {-1, -1},
    };
    int ends[2];
    if (job->signals < 0 || job->wakeup < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_os(errno, "cannot prepare to start '%s'", options->command[0]);
    job->starter = ends[0];
    SCOPED(fd) int theirs = ends[1];
    family_children(&job->strangers);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if ((job->pid = fork()) < 0)
        return error_os(errno, "cannot make a process for '%s'", options->command[0]);
    if (job->pid == 0) {
        close(job->starter);
        become_command(options, theirs);
    }
    job->witness = witness_start();
    *out = TAKE(job);
    return NULL;
}

struct error *job_run(struct job *job)
{
    int failure = 0;
    if (send(job->starter, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(job->starter, &failure, sizeof(failure))) <= 0)
        return NULL;
    const char *name = job->options.command[0];
    if (failure == ENOENT && !strchr(name, '/'))
        return error_new(ERROR_NOT_FOUND, "there is no command '%s' on PATH%s", name,
                         access(name, F_OK) == 0 ? "; put ./ or its interpreter before it" : "");
    if (failure == ENOENT && access(name, F_OK) == 0)
        return error_new(ERROR_NOT_FOUND, "cannot run '%s': its interpreter is missing", name);
    return error_os(failure, "cannot run '%s'", name);
}

void job_cancel(struct job *job)
{
    shutdown(job->starter, SHUT_WR);
}

pid_t job_pid(const struct job *job)
{
    return job->pid;
}

void job_kill(struct job *job, int signal)
{
    job->wanted_signal = signal;
    eventfd_write(job->wakeup, 1);
}

void job_free(struct job *job)
{
    if (!job)
        return;
    witness_end(&job->witness);
    scoped_fd(&job->starter);
    scoped_fd(&job->signals);
    scoped_fd(&job->wakeup);
    vector_free(&job->strangers);
    vector_free(&job->killed);
    free(job);
}
