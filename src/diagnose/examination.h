// Gathering evidence: the processes under examination, and the trace that facts are written to.
#pragma once

#include <math.h>

#include "base/map.h"
#include "diagnose/facts.h"
#include "process/target.h"
#include "trace/writer.h"

enum process_role {
    ROLE_WORKER,   // a rank, or a job's only process
    ROLE_LAUNCHER, // such as torchrun or a shell, which only waits for workers
    ROLE_HELPER,   // a worker's child: a data loader or a compiler
};

static inline const char *role_name(enum process_role role)
{
    static const char *const names[] = {
        [ROLE_WORKER] = "worker", [ROLE_LAUNCHER] = "launcher", [ROLE_HELPER] = "helper"};
    return names[role];
}

struct examinee {
    struct target target;
    uint32_t process; // in the trace
    enum process_role role;
    uint32_t job; // equal for the processes of one job
};

struct examination {
    struct trace_writer *writer;
    uint32_t host;
    uint32_t host_process; // see HOST_PID
    VECTOR(struct examinee) examinees;
    const _Atomic bool *interrupted;
    struct map fact_tracks; // by process
    bool is_captured;       // with the probe, which has set the window
    bool hides_bystanders;  // the commands and pods of other processes on the GPUs are not noted
    bool failed;            // memory ran out
};

/** Adds a host with its HOST_PID process, which it returns. For the contents of a file. */
uint32_t examination_add_host(struct examination *examination, const char *name, uint32_t *host);

/** Adds a fact, of this moment. Arguments without a key are left out. */
void examination_note(struct examination *examination, uint32_t process, const char *kind,
                      const struct arg *args, size_t count);

#define NOTE(examination, process, kind, ...)                                                      \
    examination_note(examination, process, kind, (const struct arg[]){__VA_ARGS__},                \
                     COUNT_OF(((const struct arg[]){__VA_ARGS__})))

enum gap_weight {
    GAP_HARMLESS, // other evidence covers it, or there is no sign that it exists
    GAP_MATTERS,  // a fault could hide there, so the verdict cannot be "healthy"
};

/** Notes that `subject` could not be examined: the cause, then "; " and the remedy. */
PRINTF_LIKE(5)
void examination_gap(struct examination *examination, uint32_t process, enum gap_weight weight,
                     const char *subject, const char *format, ...);

/** Frees all but the writer. */
void scoped_examination(struct examination *examination);

/** Left out if NULL or empty. */
static inline struct arg arg_text(const char *key, const char *text)
{
    return (struct arg){text && *text ? key : NULL, ARG_TEXT, .text = text};
}

/** Left out if UNKNOWN. */
static inline struct arg arg_integer(const char *key, int64_t integer)
{
    return (struct arg){integer == UNKNOWN ? NULL : key, ARG_INTEGER, .integer = integer};
}

/** Left out if NAN. */
static inline struct arg arg_real(const char *key, double real)
{
    return (struct arg){isnan(real) ? NULL : key, ARG_REAL, .real = real};
}

/** trace_writer_args, without those that have no key. */
uint32_t examination_args(struct examination *examination, const struct arg *args, size_t count);
