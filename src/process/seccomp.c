#include "process/seccomp.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"
#include "process/access.h"
#include "process/tracee.h"

#define STOP_PATIENCE SECOND
#define PROBE_THREAD "Name:\tgputap\n"
#define OVERRIDE "GPUTAP_IGNORE_SECCOMP"

static bool shares_our_origin(pid_t pid)
{
    if (!proc_sees_all())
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
    int64_t inherited = shares_our_origin(pid) ? proc_seccomp_filters(own) : 0;
    SCOPED(memory) char *ancestor = NULL;
    // A process that entered the container later has no ancestor in it but stands for one.
    for (const char *inside = status; proc_inner_id(inside) > 0; inside = ancestor) {
        inherited = proc_seccomp_filters(inside);
        pid_t parent = proc_number(inside, "PPid", 0);
        free(ancestor);
        ancestor = proc_read(NULL, "/proc/%d/status", parent);
    }
    if (proc_seccomp_filters(status) <= inherited || getenv(OVERRIDE))
        return NULL;
    return error_new(
        ERROR_PERMISSION,
        "process %d has a seccomp filter of its own, which might kill it for the "
        "probe's calls and which gputap may not read; run gputap as root on the host, or "
        "set " OVERRIDE "=1 if you know that the filter never kills",
        pid);
}

static struct error *judge_filter(pid_t pid, const struct sock_filter *program, size_t length,
                                  const struct probe_call *calls)
{
    for (const struct probe_call *call = calls; call->name; call++) {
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

static struct error *judge_thread(pid_t pid, pid_t tid, const struct probe_call *calls)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", tid);
    if (proc_number(status, "Seccomp", 0) != SECCOMP_MODE_FILTER)
        return NULL;
    struct sock_filter program[BPF_MAXINSNS];
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
        if (length < 0)
            return errno == ENOENT ? NULL : judge_unread(pid, status);
        struct error *error = judge_filter(pid, program, length, calls);
        if (error)
            return error;
    }
}

struct error *seccomp_check(pid_t pid, pid_t tid)
{
    return judge_thread(pid, tid, probe_calls);
}

static bool may_read_filters(void)
{
    struct privileges privileges = privileges_read();
    return privileges.capabilities >> CAP_SYS_ADMIN & 1 && !privileges.filtered;
}

struct inquiry {
    pid_t pid, probe_thread;
    const struct probe_call *calls;
    const char *status; // of the thread with the most filters
};

static struct error *stop_and_judge(void *context)
{
    const struct inquiry *inquiry = context;
    struct tracee tracee = {0};
    bool is_held = tracee_seize(&tracee, inquiry->probe_thread) && tracee_interrupt(&tracee) &&
                   tracee_wait(&tracee) == TRACEE_INTERRUPTED;
    return is_held ? judge_thread(inquiry->pid, inquiry->probe_thread, inquiry->calls)
                   : judge_unread(inquiry->pid, inquiry->status);
}

// Only a stopped thread's filters can be read, and the job does not notice a stop of the probe's.
struct error *seccomp_check_calls(pid_t pid, const struct probe_call *calls)
{
    struct inquiry inquiry = {.pid = pid, .calls = calls};
    SCOPED(memory) char *strictest = NULL;
    int64_t probe_filters = 0;
    pid_list threads = {0};
    proc_list(&threads, "/proc/%d/task", pid);
    VECTOR_EACH (tid, &threads) {
        SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/task/%d/status", pid, *tid);
        if (!proc_seccomp_filters(status))
            continue;
        if (*tid != pid && starts_with(status, PROBE_THREAD)) {
            inquiry.probe_thread = *tid;
            probe_filters = proc_seccomp_filters(status);
        }
        if (proc_seccomp_filters(status) > proc_seccomp_filters(strictest)) {
            free(strictest);
            inquiry.status = strictest = TAKE(status);
        }
    }
    vector_free(&threads);
    if (!strictest)
        return NULL;
    return probe_filters == proc_seccomp_filters(strictest) && may_read_filters()
               ? tracee_session(stop_and_judge, &inquiry, clock_now() + STOP_PATIENCE)
               : judge_unread(pid, strictest);
}

struct error *seccomp_preview(pid_t pid, bool *filtered)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    *filtered = proc_number(status, "Seccomp", 0) == SECCOMP_MODE_FILTER;
    return *filtered && !may_read_filters() ? judge_unread(pid, status) : NULL;
}
