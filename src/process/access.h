// Whether we may trace a process, and if not, why.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

// The one name but "gputap" under which we trace: that of the threads of `gputap watch`.
#define LOADING_THREAD_NAME "gputap-probe"

/** What the kernel grants this program. */
struct privileges {
    uid_t uid;
    gid_t gid;
    uint64_t capabilities;
    int yama_scope; // 0 without Yama
    bool filtered;  // by seccomp
};

struct privileges privileges_read(void);
bool privileges_trace_anyone(const struct privileges *privileges);

/** How to get CAP_SYS_PTRACE. */
const char *privileges_remedy(const struct privileges *privileges);

/** NULL unless Yama forbids tracing all processes, or all that have not asked for it. */
struct error *access_check_yama(const struct privileges *privileges);

/** Why the process with this status file cannot be read by one with these privileges. */
struct error *access_explain_denial(pid_t pid, const char *status,
                                    const struct privileges *privileges);

/** NULL unless a seccomp filter keeps this program from using ptrace. */
struct error *access_check_own_filter(void);

/** NULL unless /proc belongs to another PID namespace than ours. */
struct error *access_check_proc(void);

/** NULL unless the process's state forbids loading: ended, stopped, frozen or traced. */
struct error *access_check(pid_t pid);

/** NULL unless the kernel keeps the process's memory from us. */
struct error *access_check_permission(pid_t pid);

/** The cause and remedy when a file in /proc/PID cannot be opened. */
struct error *access_explain(pid_t pid, int os_errno);

/** The same when ptrace refuses a thread. */
struct error *access_explain_refusal(pid_t pid, pid_t tid, int os_errno);
