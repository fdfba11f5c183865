#include "record/launch/family.h"

#include <sys/wait.h>

#include "base/cleanup.h"

void family_children(pid_list *out)
{
    SCOPED(vector) pid_list all = {0};
    proc_list(&all, "/proc");
    VECTOR_EACH (pid, &all)
        if (waitid(P_PID, *pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0 &&
            !vector_push(out, *pid))
            return;
}

pid_t family_branch(pid_t pid, struct map *known)
{
    SCOPED(vector) pid_list way = {0};
    pid_t branch = 0;
    while (pid > 0 && !branch) {
        const uint64_t *answer = map_find(known, pid);
        branch = answer ? *answer : 0;
        // It is noted at once, as PIDs that are reused while we read could make a circle.
        if (answer || !map_put(known, pid, 0) || !vector_push(&way, pid))
            break;
        SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
        pid_t parent = proc_number(status, "PPid", 0);
        branch = parent == getpid() ? pid : 0;
        pid = parent;
    }
    VECTOR_EACH (step, &way)
        *map_find(known, *step) = branch;
    return branch;
}
