#include "process/access.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"
#include "process/cgroup.h"
#include "wire/shared.h"

#define ADD_CAPABILITY                                                                             \
    "add it with 'docker run --cap-add SYS_PTRACE', or in a pod with "                             \
    "securityContext.capabilities.add: [SYS_PTRACE]"

struct privileges privileges_read(void)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/self/status");
    SCOPED(memory) char *scope = proc_read(NULL, "/proc/sys/kernel/yama/ptrace_scope");
    return (struct privileges){
        .uid = geteuid(),
        .gid = getegid(),
        .capabilities = proc_mask(status, "CapEff"),
        .yama_scope = scope ? strtol(scope, NULL, 10) : 0,
        .filtered = proc_number(status, "Seccomp", 0) != 0,
    };
}

bool privileges_trace_anyone(const struct privileges *privileges)
{
    return privileges->capabilities >> CAP_SYS_PTRACE & 1;
}

const char *privileges_remedy(const struct privileges *privileges)
{
    return privileges->uid ? "run gputap with sudo" : ADD_CAPABILITY;
}

struct error *access_check_yama(const struct privileges *privileges)
{
    int scope = privileges->yama_scope;
    if (scope >= 3)
        return error_new(ERROR_PERMISSION,
                         "Yama forbids all tracing on this host (kernel.yama.ptrace_scope is 3); "
                         "lower that setting in /etc/sysctl.d and reboot");
    if (scope == 0 || privileges_trace_anyone(privileges))
        return NULL;
    // At 1 a process may exempt itself, as the probe does under a launch.
    return error_new(ERROR_PERMISSION,
                     "Yama allows tracing only with CAP_SYS_PTRACE (kernel.yama.ptrace_scope is "
                     "%d); %s, start the job with 'gputap launch'%s, or run 'sudo sysctl "
                     "kernel.yama.ptrace_scope=0' on the host",
                     scope, privileges_remedy(privileges),
                     scope == 1 ? "" : " and record it with 'gputap start'");
}

// The real, effective and saved ids must all be ours.
static bool has_ids(const char *status, const char *key, unsigned long id)
{
    char *next = (char *)proc_field(status, key);
    for (int i = 0; i < 3; i++)
        if (!next || strtoul(next, &next, 10) != id)
            return false;
    return true;
}

struct error *access_explain_denial(pid_t pid, const char *status,
                                    const struct privileges *privileges)
{
    bool capable = privileges_trace_anyone(privileges);
    bool ours = has_ids(status, "Uid", privileges->uid) && has_ids(status, "Gid", privileges->gid);
    if (!capable && privileges->uid == 0)
        return error_new(ERROR_PERMISSION,
                         "no permission to trace process %d: gputap runs as root but lacks "
                         "CAP_SYS_PTRACE, as is usual in a container; " ADD_CAPABILITY,
                         pid);
    if (!ours && (!capable || !(privileges->capabilities >> CAP_DAC_OVERRIDE & 1)))
        return error_new(ERROR_PERMISSION,
                         "no permission to trace process %d: it belongs to user %ld and group %ld; "
                         "run gputap as that user, or %s",
                         pid, (long)proc_number(status, "Uid", -1),
                         (long)proc_number(status, "Gid", -1),
                         capable ? "give it CAP_DAC_OVERRIDE too" : "with sudo");
    struct error *error = access_check_yama(privileges);
    if (error)
        return error;
    if (!capable)
        return error_new(
            ERROR_PERMISSION,
            "no permission to trace process %d: it is not dumpable or has more "
            "capabilities than gputap, as after a change of user; run gputap with sudo",
            pid);
    return error_new(ERROR_PERMISSION,
                     "no permission to trace process %d, even with CAP_SYS_PTRACE: it is outside "
                     "gputap's user namespace, or AppArmor or SELinux forbids it; run gputap as "
                     "root on the host, or with 'docker run --security-opt apparmor=unconfined'",
                     pid);
}

struct error *access_check_proc(void)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/self/status");
    if (status && proc_inner_id(status) < 0)
        return NULL;
    return error_new(ERROR_UNSUPPORTED,
                     "/proc is missing or belongs to another PID namespace than gputap; run gputap "
                     "on the host, or through 'unshare --mount-proc'");
}

static bool is_alive(const char *status)
{
    return status && proc_state(status) != 'Z' && proc_state(status) != 'X';
}

// When another thread calls exec, the main one is dead for a moment before that takes its place.
static char *read_settled_status(pid_t pid)
{
    for (int64_t deadline = clock_now() + 200 * MILLISECOND;; clock_sleep(MILLISECOND)) {
        char *status = proc_read(NULL, "/proc/%d/status", pid);
        if (is_alive(status) || clock_now() > deadline)
            return status;
        free(status);
    }
}

static struct error *check_alive(pid_t pid, const char *status)
{
    if (!status)
        return error_new(ERROR_NOT_FOUND,
                         "there is no process %d; find the job's PID with 'ps ax', in the same "
                         "container as gputap or on the host",
                         pid);
    if (is_alive(status))
        return NULL;
    if (proc_number(status, "Threads", 1) > 1)
        return error_new(ERROR_NOT_FOUND,
                         "the main thread of process %d has ended; attach to a job that keeps it",
                         pid);
    return error_new(ERROR_NOT_FOUND,
                     "process %d has ended and is a zombie; find the running job with 'ps ax'",
                     pid);
}

static struct error *check_untraced(pid_t pid, const char *status)
{
    pid_t tracer = proc_number(status, "TracerPid", 0);
    if (!tracer)
        return NULL;
    SCOPED(memory) char *about = proc_read(NULL, "/proc/%d/status", tracer);
    const char *name = proc_field(about, "Name");
    int length = name ? strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") : 0;
    // A gputap lets go within milliseconds, and a tracer that has ended is about to.
    bool brief = !name || STARTS_WITH(name, "gputap\n", LOADING_THREAD_NAME "\n") ||
                 proc_number(about, "Tgid", 0) == getpid();
    return error_new(brief ? ERROR_BUSY : ERROR_FAILED,
                     "a debugger or tracer (%.*s, PID %ld) is attached to process %d; detach it "
                     "and try again",
                     length, name ? name : "", (long)proc_number(about, "Tgid", tracer), pid);
}

// Growing a memfd past this limit would kill the job with SIGXFSZ.
static struct error *check_file_size_limit(pid_t pid)
{
    SCOPED(memory) char *limits = proc_read(NULL, "/proc/%d/limits", pid);
    if (proc_number(limits, "Max file size", INT64_MAX) >= (int64_t)sizeof(struct wire_shared))
        return NULL;
    return error_new(ERROR_FAILED,
                     "the limit on file size of process %d is too low for the probe's shared "
                     "memory; raise it with 'prlimit --pid %d --fsize=%zu'",
                     pid, pid, sizeof(struct wire_shared));
}

struct error *access_check(pid_t pid)
{
    SCOPED(memory) char *status = read_settled_status(pid);
    struct error *error;
    if ((error = access_check_proc()) || (error = check_alive(pid, status)) ||
        (error = check_untraced(pid, status)))
        return error;
    if (!proc_field(status, "VmSize") && proc_number(status, "PPid", 0) <= 2 &&
        proc_number(status, "Kthread", 1))
        return error_new(ERROR_UNSUPPORTED, "%d is a kernel thread; name a process of the job",
                         pid);
    if (proc_state(status) == 'T')
        return error_new(ERROR_FAILED, "process %d is stopped; continue it with 'kill -CONT %d'",
                         pid, pid);
    if (cgroup_is_frozen(pid))
        return error_new(ERROR_FAILED,
                         "process %d is frozen by its cgroup; resume it first, as with 'docker "
                         "unpause' or 'scontrol resume'",
                         pid);
    if (proc_number(status, "Seccomp", 0) == SECCOMP_MODE_STRICT)
        return error_new(ERROR_PERMISSION,
                         "process %d is in seccomp's strict mode, which would kill it for loading "
                         "the probe; run it without that sandbox",
                         pid);
    return check_file_size_limit(pid);
}

struct error *access_explain(pid_t pid, int os_errno)
{
    SCOPED(memory) char *status = read_settled_status(pid);
    struct error *error = check_alive(pid, status);
    if (error)
        return error;
    if (os_errno == ESRCH || os_errno == ENOENT || !proc_field(status, "VmSize"))
        return error_new(ERROR_BUSY, "process %d is ending; find the running job with 'ps ax'",
                         pid);
    if (os_errno != EACCES && os_errno != EPERM)
        return error_os(os_errno, "cannot inspect process %d", pid);
    struct privileges privileges = privileges_read();
    return access_explain_denial(pid, status, &privileges);
}

struct error *access_check_permission(pid_t pid)
{
    SCOPED(fd) int memory = proc_open(O_RDONLY, "/proc/%d/mem", pid);
    SCOPED(error) struct error *error = memory < 0 ? access_explain(pid, errno) : NULL;
    return error && error->code == ERROR_PERMISSION ? TAKE(error) : NULL;
}

struct error *access_explain_refusal(pid_t pid, pid_t tid, int os_errno)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", tid);
    struct error *error = check_untraced(pid, status);
    // Opening the process's memory took the same rights, so the thread was just ending, or another
    // tracer had it for a moment.
    return error ? error
                 : error_new(ERROR_BUSY, "cannot trace process %d (%s); try again", pid,
                             strerror(os_errno));
}

struct error *access_check_own_filter(void)
{
    if (!privileges_read().filtered)
        return NULL;
    pid_t child = fork(); // the filter may kill
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0L);
        _exit(ptrace(PTRACE_SEIZE, 0, 0L, 0L) < 0 && errno == ESRCH ? 0 : 1);
    }
    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0 || status == 0)
        return NULL;
    return error_new(ERROR_PERMISSION,
                     "the seccomp filter that gputap runs under forbids ptrace; run gputap on the "
                     "host, or allow ptrace with 'docker run --cap-add SYS_PTRACE' or the pod's "
                     "securityContext.seccompProfile");
}
