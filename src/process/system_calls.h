// The system calls that loading and the probe make in the job.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/macros.h"

struct system_call;

#define ANY_ARGUMENT UINT64_MAX

struct probe_call {
    long number;
    const char *name;
    bool needed; // no capture is possible if it fails
    uint64_t arguments[4];
};

/** A call is listed once for each form that filters tell apart. The last entry has no name. */
extern const struct probe_call probe_calls[];

/** Those that are made only on request: for osrt, for osrt and heap, and for capture ranges. */
extern const struct probe_call osrt_calls[], native_stack_calls[], range_calls[];

bool system_call_is_needed(long number);
bool system_call_starts_thread(long number);

/** The cause and remedy for a needed call that failed in the job. */
struct error *system_call_explain(pid_t pid, const struct system_call *call);
