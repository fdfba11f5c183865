// Whether a job's seccomp filters let it run the probe.
#pragma once

#include <linux/filter.h>

#include "process/system_calls.h"

/** For a thread that we hold stopped: NULL, or the cause and remedy. */
struct error *seccomp_check(pid_t pid, pid_t tid);

/** The same for further calls, of a probe that is there already. No thread of the job is stopped.
 */
struct error *seccomp_check_calls(pid_t pid, const struct probe_call *calls);

/** As much of seccomp_check as can be told without stopping the process. */
struct error *seccomp_preview(pid_t pid, bool *filtered);

enum seccomp_outcome {
    SECCOMP_ALLOWS,
    SECCOMP_FAILS,
    SECCOMP_KILLS, // or raises SIGSYS
};

/** The worst that a filter can do to a call, over all values of its unknown arguments. */
enum seccomp_outcome seccomp_evaluate(const struct sock_filter *program, size_t length,
                                      const struct probe_call *call);
