// One thread under ptrace. Whenever the tracing thread ends, the kernel lets the tracee go, with
// any signal that it was about to take. Functions that return false have set errno.
#pragma once

#include "process/arch.h"

enum tracee_event {
    TRACEE_INTERRUPTED,
    TRACEE_SYSTEM_CALL, // at its entry or exit
    TRACEE_SIGNAL,      // about to take one
    TRACEE_SUSPENDED,   // with its process, as by SIGSTOP
    TRACEE_GONE,
    TRACEE_TOO_SLOW,
};

struct tracee {
    pid_t tid;
    int signal; // passed on when the thread goes on
};

/**
 * Runs `work` on a thread of its own, the only one that may use the functions below. From
 * `deadline` on, tracee_wait gives up.
 */
struct error *tracee_session(struct error *(*work)(void *), void *context, int64_t deadline);

bool tracee_seize(struct tracee *tracee, pid_t tid);

/** Asks for a stop before the thread next runs its own code. */
bool tracee_interrupt(const struct tracee *tracee);

enum tracee_event tracee_wait(struct tracee *tracee);
bool tracee_run(struct tracee *tracee);
bool tracee_run_to_call(struct tracee *tracee);
bool tracee_release(struct tracee *tracee);

/** A register set by its NT_ number. Returns its size, or 0. */
size_t tracee_get(pid_t tid, int set, void *bytes, size_t size);
bool tracee_set(pid_t tid, int set, const void *bytes, size_t size);

bool tracee_get_registers(pid_t tid, registers *out);
bool tracee_set_registers(pid_t tid, const registers *registers);
bool tracee_get_mask(pid_t tid, uint64_t *out);
bool tracee_set_mask(pid_t tid, uint64_t mask);
