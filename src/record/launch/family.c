#include "record/launch/family.h"

#include <sys/wait.h>

#include "base/cleanup.h"

#define MOST_GENERATIONS 1000 // PIDs that are reused while we read could make a circle

void family_children(pid_list *out)
{
    SCOPED(vector) pid_list all = {0};
    proc_list(&all, "/proc");
    VECTOR_EACH (pid, &all)
        if (waitid(P_PID, *pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0 &&
            !vector_push(out, *pid))
            return;
}

pid_t family_branch(pid_t pid)
{
    for (int generation = 0; pid > 0 && generation < MOST_GENERATIONS; generation++) {
        SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
        pid_t parent = proc_number(status, "PPid", 0);
        if (parent == getpid())
            return pid;
        pid = parent;
    }
    return 0;
}
