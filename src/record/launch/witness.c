#include "record/launch/witness.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/expendable.h"
#include "base/proc.h"
#include "process/target.h"
#include "record/launch/signals.h"

#define SENDER_PATIENCE (100 * MILLISECOND) // Slurm and systemd signal one process after another
#define ANSWER_PATIENCE_MS 5000

struct question {
    int signal;
    pid_t sender;
    bool answer;
};

/** Or `pkill -f gputap` would reach it, and seem to have reached the job. */
static void drop_command_line(void)
{
    size_t size = 0;
    SCOPED(memory) char *command = proc_read(&size, "/proc/self/cmdline");
    // Not so if we were started through ld.so.
    if (command && strcmp(command, program_invocation_name) == 0)
        strncpy(program_invocation_name, size > strlen(WITNESS_NAME) ? WITNESS_NAME : "", size);
}

static bool receives(const struct question *question)
{
    sigset_t one = signal_alone(question->signal);
    for (siginfo_t got;;) {
        const struct timespec patience = {.tv_nsec = SENDER_PATIENCE};
        if (TEMP_FAILURE_RETRY(sigtimedwait(&one, &got, &patience)) < 0)
            return false;
        if (got.si_pid == question->sender)
            return true;
    }
}

struct witness witness_start(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid = expendable_fork(WITNESS_NAME, ends[1]);
    if (pid != 0) {
        close(ends[1]);
        return (struct witness){pid, ends[0]};
    }
    drop_command_line();
    for (struct question question; read(ends[1], &question, sizeof(question)) > 0;) {
        question.answer = receives(&question);
        send(ends[1], &question, sizeof(question), MSG_NOSIGNAL);
    }
    _exit(0);
}

void witness_end(struct witness *witness)
{
    if (witness->pid > 0)
        expendable_end(witness->pid);
    scoped_fd(&witness->socket);
    *witness = (struct witness){-1, -1};
}

static bool ask(const struct witness *witness, int signal, pid_t sender)
{
    struct question question = {signal, sender, false};
    if (send(witness->socket, &question, sizeof(question), MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return false;
    while (poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, ANSWER_PATIENCE_MS) > 0 &&
           read(witness->socket, &question, sizeof(question)) > 0)
        if (question.signal == signal && question.sender == sender)
            return question.answer;
    return false;
}

bool witness_saw(const struct witness *witness, int signal, pid_t sender)
{
    if (!ask(witness, signal, sender))
        return false;
    // One that came while we asked may have merged with the first in the witness. So it does here.
    sigset_t one = signal_alone(signal);
    for (siginfo_t got; signal < SIGRTMIN && sigtimedwait(&one, &got, &(struct timespec){0}) > 0;)
        if (!ask(witness, signal, got.si_pid) && got.si_pid != sender)
            return false;
    return true;
}
