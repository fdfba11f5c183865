// How a preloaded probe reports to the supervisor that launched its job.
//
// Before main, and in a forked child that is traced, the probe connects to the SOCK_SEQPACKET Unix
// socket that WIRE_SESSION_VARIABLE names, sends a wire_hello with its memfd (SCM_RIGHTS), waits
// for a wire_welcome, and hangs up. SO_PEERCRED tells who it is. It then carries out what
// wire_request holds before the program goes on, so a capture that is asked for before the welcome
// misses nothing. A process that calls exec reports again, with another memfd.
#pragma once

#include <stdint.h>

/** A path, or '@' and an abstract name. Its listener must be the job's user or root. */
#define WIRE_SESSION_VARIABLE "GPUTAP_SESSION"

/** How many seccomp filters the supervisor has, if any. Under more, the probe does nothing. */
#define WIRE_FILTERS_VARIABLE "GPUTAP_SECCOMP_FILTERS"

/** The program goes on unanswered after this long, or at once if the supervisor is stopped. */
#define WIRE_WELCOME_TIMEOUT INT64_C(5000000000)

struct wire_hello {
    uint32_t version; // WIRE_VERSION
    uint32_t is_fork; // a child that has not called exec
    int32_t pid;      // as it sees itself, for where SO_PEERCRED does not tell
};

struct wire_welcome {
    uint32_t traces_forks; // also while nothing is recorded
};
