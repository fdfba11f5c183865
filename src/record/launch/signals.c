#include "record/launch/signals.h"

#include <sys/prctl.h>

#include "base/macros.h"

static sigset_t held, inherited_mask;
static struct sigaction inherited_child_action;

void signals_hold(void)
{
    // Blocked, a broken pipe and a file that can grow no more are failed writes.
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2,  SIGPIPE,
                                  SIGALRM, SIGTERM, SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,  SIGTTOU,
                                  SIGURG,  SIGXCPU, SIGXFSZ, SIGPWR,  SIGIO,   SIGWINCH, SIGVTALRM};
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&held, numbers[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&held, number);
    sigprocmask(SIG_BLOCK, &held, &inherited_mask);
    // If it were ignored, the job's status would be lost.
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited_child_action);
}

const sigset_t *signals_held(void)
{
    return &held;
}

void signals_hand_down(void)
{
    sigaction(SIGCHLD, &inherited_child_action, NULL);
    sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

void signals_release(void)
{
    while (sigtimedwait(&held, NULL, &(struct timespec){0}) > 0)
        continue;
    signals_hand_down();
}

sigset_t signal_alone(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    return one;
}

bool signal_stops(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

void signal_suffer(int number)
{
    if (!signal_stops(number))
        prctl(PR_SET_DUMPABLE, 0); // our core would overwrite the job's
    sigset_t one = signal_alone(number), before;
    signal(number, SIG_DFL);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
