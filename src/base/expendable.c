#include "base/expendable.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc.h"

#define REAP_PATIENCE (200 * MILLISECOND)

/** A child that is stuck in the kernel outlives us, and must not hold our pipes open then. */
static void drop_files(int kept)
{
    SCOPED(vector) pid_list open_fds = {0};
    proc_list(&open_fds, "/proc/self/fd");
    VECTOR_EACH (fd, &open_fds)
        if (*fd != kept)
            close(*fd);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fd != kept)
            open("/dev/null", O_RDWR);
}

pid_t expendable_fork(const char *name, int kept)
{
    pid_t parent = getpid(), pid = fork();
    if (pid != 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    drop_files(kept);
    if (getppid() != parent)
        _exit(0);
    return 0;
}

bool expendable_is_alive(pid_t child)
{
    siginfo_t ending = {0};
    return waitid(P_PID, child, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 && !ending.si_pid;
}

void expendable_end(pid_t child)
{
    if (expendable_is_alive(child))
        kill(child, SIGKILL);
    // Inside a driver, even SIGKILL may have to wait.
    int64_t deadline = clock_now() + REAP_PATIENCE;
    while (waitpid(child, NULL, WNOHANG) == 0 && clock_now() < deadline)
        clock_sleep(MILLISECOND);
}
