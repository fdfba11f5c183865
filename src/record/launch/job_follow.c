#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "record/launch/family.h"
#include "record/launch/job_state.h"
#include "record/launch/signals.h"

#define ORPHAN_GRACE (2 * SECOND) // helpers such as Python's resource tracker end within it
#define ORPHAN_POLL_MS 100

static bool lists(const pid_list *pids, pid_t wanted)
{
    VECTOR_EACH (pid, pids)
        if (*pid == wanted)
            return true;
    return false;
}

/** Our children that are the job's. */
static void list_branches(const struct job *job, pid_list *out)
{
    family_children(out);
    size_t kept = 0;
    VECTOR_EACH (pid, out)
        if (*pid != job->witness.pid && !lists(&job->strangers, *pid))
            out->items[kept++] = *pid;
    out->count = kept;
}

/** A launcher passes the signal on to workers in groups of their own, so they get theirs late. */
static void kill_the_rest(struct job *job)
{
    SCOPED(vector) pid_list branches = {0};
    SCOPED(vector) pid_list all = {0};
    SCOPED(vector) pid_list chosen = {0};
    SCOPED(map) struct map known = {0};
    list_branches(job, &branches);
    proc_list(&all, "/proc");
    // Our own group may have others in it: the shell script that runs us, or a pipeline.
    pid_t group = job->command_ended ? 0 : getpgid(job->pid);
    VECTOR_EACH (pid, &all)
        if ((!group || getpgid(*pid) == group) && !lists(&job->killed, *pid) &&
            lists(&branches, family_branch(*pid, &known)) && !vector_push(&chosen, *pid))
            break;
    VECTOR_EACH (pid, &chosen)
        if (vector_push(&job->killed, *pid))
            kill(*pid, job->kill_signal);
}

static bool asks_to_end(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

static void pass_on(struct job *job, const struct signalfd_siginfo *got)
{
    int signal = got->ssi_signo;
    if (signal == SIGCHLD || (pid_t)got->ssi_pid == getpid()) // such as SIGPIPE
        return;
    if (signal_stops(signal) || signal == SIGCONT)
        job->stop_signal = signal == SIGCONT ? 0 : signal;
    job->must_end |= asks_to_end(signal);
    bool is_for_group = witness_saw(&job->witness, signal, got->ssi_pid);
    if (job->command_ended) {
        SCOPED(vector) pid_list orphans = {0};
        list_branches(job, &orphans);
        VECTOR_EACH (pid, &orphans)
            if (!is_for_group)
                kill(*pid, signal);
        return;
    }
    // Alone, a command that makes a group of its own might have been the leader of ours.
    pid_t group = getpgid(job->pid);
    if (!is_for_group)
        kill(job->pid, signal);
    else if (group != getpgrp())
        kill(group == job->pid ? -group : job->pid, signal);
}

static void reap(struct job *job)
{
    int status;
    for (pid_t pid;
         (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WNOTHREAD)) > 0;) {
        bool ended = WIFEXITED(status) || WIFSIGNALED(status);
        if (pid == job->witness.pid && ended)
            job->witness.pid = -1;
        if (pid != job->pid || job->command_ended)
            continue;
        job->is_stopped = WIFSTOPPED(status);
        if (!ended)
            continue;
        job->command_ended = true;
        job->status = status;
        job->must_end |= WIFSIGNALED(status);
        job->give_up_at = clock_now() + ORPHAN_GRACE;
        if (job->kill_signal)
            kill_the_rest(job);
    }
}

static bool has_ended(struct job *job)
{
    if (!job->command_ended || !job->options.waits_for_orphans)
        return job->command_ended;
    SCOPED(vector) pid_list orphans = {0};
    list_branches(job, &orphans);
    if (!orphans.count)
        return true;
    if (clock_now() < job->give_up_at)
        return false;
    const char *plural = orphans.count > 1 ? " and others" : "";
    if (job->must_end)
        job->options.say("gputap: leaving process %d%s of the job running", orphans.items[0],
                         plural);
    else if (!job->told_of_orphans)
        job->options.say("gputap: the command has ended; waiting for process %d%s that it left "
                         "running (Ctrl-C saves; --wait primary does not wait)",
                         orphans.items[0], plural);
    job->told_of_orphans = true;
    return job->must_end;
}

static void take_events(struct job *job)
{
    struct pollfd awaited[] = {{job->signals, POLLIN, 0}, {job->wakeup, POLLIN, 0}};
    poll(awaited, COUNT_OF(awaited),
         job->command_ended && !job->told_of_orphans ? ORPHAN_POLL_MS : -1);
    for (struct signalfd_siginfo got; read(job->signals, &got, sizeof(got)) > 0;)
        pass_on(job, &got);
    if (eventfd_read(job->wakeup, &(eventfd_t){0}) == 0) {
        job->kill_signal = job->wanted_signal;
        job->killed.count = 0;
        job->must_end = true;
        kill_the_rest(job);
    }
    reap(job);
    // Only now may the shell take the terminal back. A job that ignores Ctrl-Z goes on recorded.
    if (job->stop_signal && (job->is_stopped || job->command_ended)) {
        signal_suffer(job->stop_signal);
        job->stop_signal = 0;
    }
}

int job_killed_by(const struct job *job)
{
    // Shells report their child's death as 128 and the signal.
    int cause = WIFSIGNALED(job->status) ? WTERMSIG(job->status) : WEXITSTATUS(job->status) - 128;
    return cause == job->kill_signal && lists(&job->killed, job->pid) ? cause : 0;
}

int job_follow(struct job *job)
{
    while (!has_ended(job))
        take_events(job);
    return job_killed_by(job) ? 0 : job->status;
}
