#include "process/seccomp.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>

#include "base/proc.h"
#include "process/access.h"

#define HOST_PID_NAMESPACE 0xeffffffc // PROC_PID_INIT_INO
#define OVERRIDE "GPUTAP_IGNORE_SECCOMP"

static int64_t filter_count(const char *status)
{
    return proc_number(status, "Seccomp_filters", proc_number(status, "Seccomp", 0) != 0);
}

static bool shares_our_origin(pid_t pid)
{
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino != HOST_PID_NAMESPACE)
        return true;
    SCOPED(memory) char *ours = proc_read(NULL, "/proc/self/cgroup");
    SCOPED(memory) char *theirs = proc_read(NULL, "/proc/%d/cgroup", pid);
    return ours && theirs && strcmp(ours, theirs) == 0;
}

// Container runtimes' filters answer with errors, and allow all that the probe does. Filters that
// kill come from service managers and sandboxes, on top of what the container's first process has.
static struct error *judge_unread(pid_t pid, const char *status)
{
    SCOPED(memory) char *own = proc_read(NULL, "/proc/self/status");
    int64_t inherited = shares_our_origin(pid) ? filter_count(own) : 0;
    SCOPED(memory) char *ancestor = NULL;
    // A process that entered the container later has no ancestor in it but stands for one.
    for (const char *inside = status; proc_inner_id(inside) > 0; inside = ancestor) {
        inherited = filter_count(inside);
        pid_t parent = proc_number(inside, "PPid", 0);
        free(ancestor);
        ancestor = proc_read(NULL, "/proc/%d/status", parent);
    }
    if (filter_count(status) <= inherited || getenv(OVERRIDE))
        return NULL;
    return error_new(ERROR_PERMISSION,
                     "process %d has a seccomp filter of its own, which might kill it for loading "
                     "the probe and which gputap may not read; run gputap as root on the host, or "
                     "set " OVERRIDE "=1 if you know that the filter never kills",
                     pid);
}

static struct error *judge_filter(pid_t pid, const struct sock_filter *program, size_t length)
{
    for (const struct probe_call *call = probe_calls; call->name; call++) {
        enum seccomp_outcome outcome = seccomp_evaluate(program, length, call);
        if (outcome == SECCOMP_KILLS || (outcome == SECCOMP_FAILS && call->needed))
            return error_new(ERROR_PERMISSION,
                             "the seccomp filter of process %d %s %s, which the probe uses; allow "
                             "that call in the job's seccomp profile",
                             pid, outcome == SECCOMP_KILLS ? "would kill it for" : "forbids",
                             call->name);
    }
    return NULL;
}

struct error *seccomp_check(pid_t pid, pid_t tid)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", tid);
    if (proc_number(status, "Seccomp", 0) != SECCOMP_MODE_FILTER)
        return NULL;
    struct sock_filter program[BPF_MAXINSNS];
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
        if (length < 0)
            return errno == ENOENT ? NULL : judge_unread(pid, status);
        struct error *error = judge_filter(pid, program, length);
        if (error)
            return error;
    }
}

struct error *seccomp_preview(pid_t pid, bool *filtered)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    *filtered = proc_number(status, "Seccomp", 0) == SECCOMP_MODE_FILTER;
    struct privileges privileges = privileges_read();
    bool readable = privileges.capabilities >> CAP_SYS_ADMIN & 1 && !privileges.filtered;
    return *filtered && !readable ? judge_unread(pid, status) : NULL;
}
