#include "process/tracee.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/thread.h"

// Ends a wait at the deadline. It is ignored by default, so an empty handler changes little.
#define WAKE_SIGNAL SIGURG

struct session {
    struct error *(*work)(void *);
    void *context;
    int64_t deadline;
};

static _Thread_local int64_t session_deadline;

static void wake(int signal)
{
    (void)signal;
}

static void *run_session(void *argument)
{
    const struct session *session = argument;
    sigset_t waking;
    sigemptyset(&waking);
    sigaddset(&waking, WAKE_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &waking, NULL);
    session_deadline = session->deadline;
    return session->work(session->context);
}

// A tracee that will not stop cannot be detached, but is set free by the end of its tracer's
// thread.
struct error *tracee_session(struct error *(*work)(void *), void *context, int64_t deadline)
{
    sigaction(WAKE_SIGNAL, &(struct sigaction){.sa_handler = wake}, NULL);
    struct session session = {work, context, deadline};
    pthread_t thread;
    int failure = thread_start(&thread, run_session, &session);
    if (failure)
        return error_os(failure, "cannot start a thread");
    for (;;) {
        struct timespec until = timespec_of(clock_read(CLOCK_REALTIME) + 100 * MILLISECOND);
        void *error;
        if (!pthread_timedjoin_np(thread, &error, &until))
            return error;
        if (clock_now() >= deadline)
            pthread_kill(thread, WAKE_SIGNAL);
    }
}

bool tracee_seize(struct tracee *tracee, pid_t tid)
{
    *tracee = (struct tracee){.tid = tid};
    // Without this option, our death at a system call stop would send the thread a real SIGTRAP.
    return ptrace(PTRACE_SEIZE, tid, 0L, (long)PTRACE_O_TRACESYSGOOD) == 0;
}

bool tracee_interrupt(const struct tracee *tracee)
{
    return ptrace(PTRACE_INTERRUPT, tracee->tid, 0L, 0L) == 0;
}

enum tracee_event tracee_wait(struct tracee *tracee)
{
    // WNOWAIT leaves a signal with the kernel, which delivers it if we die, and leaves an exit
    // status for the parent. P_ALL, because a thread that calls exec changes its id.
    siginfo_t info;
    while (waitid(P_ALL, 0, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL | __WNOTHREAD) != 0) {
        if (errno != EINTR)
            return TRACEE_GONE;
        if (clock_now() >= session_deadline)
            return TRACEE_TOO_SLOW;
    }
    if (info.si_code != CLD_TRAPPED || info.si_pid != tracee->tid)
        return TRACEE_GONE;
    if (info.si_status >> 8 == PTRACE_EVENT_STOP)
        return (info.si_status & 0xff) == SIGTRAP ? TRACEE_INTERRUPTED : TRACEE_SUSPENDED;
    if (info.si_status == (SIGTRAP | 0x80))
        return TRACEE_SYSTEM_CALL;
    tracee->signal = info.si_status;
    return TRACEE_SIGNAL;
}

static bool resume(struct tracee *tracee, int request)
{
    long signal = tracee->signal;
    tracee->signal = 0;
    return ptrace(request, tracee->tid, 0L, signal) == 0;
}

bool tracee_run(struct tracee *tracee)
{
    return resume(tracee, PTRACE_CONT);
}

bool tracee_run_to_call(struct tracee *tracee)
{
    return resume(tracee, PTRACE_SYSCALL);
}

bool tracee_release(struct tracee *tracee)
{
    return resume(tracee, PTRACE_DETACH);
}

size_t tracee_get(pid_t tid, int set, void *bytes, size_t size)
{
    struct iovec buffer = {bytes, size};
    return ptrace(PTRACE_GETREGSET, tid, (long)set, &buffer) == 0 ? buffer.iov_len : 0;
}

bool tracee_set(pid_t tid, int set, const void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, (long)set, &(struct iovec){(void *)bytes, size}) == 0;
}

bool tracee_get_registers(pid_t tid, registers *out)
{
    return tracee_get(tid, NT_PRSTATUS, out, sizeof(*out)) == sizeof(*out);
}

bool tracee_set_registers(pid_t tid, const registers *values)
{
    return tracee_set(tid, NT_PRSTATUS, values, sizeof(*values));
}

bool tracee_get_mask(pid_t tid, uint64_t *out)
{
    return ptrace(PTRACE_GETSIGMASK, tid, sizeof(*out), out) == 0;
}

bool tracee_set_mask(pid_t tid, uint64_t mask)
{
    return ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask) == 0;
}
