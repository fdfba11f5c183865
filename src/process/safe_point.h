// Where a thread may be made to call dlopen.
#pragma once

#include "process/arch.h"

/** What stopping a thread inside a system call does to that call. */
enum call_kind {
    CALL_UNSAFE,   // it may be cut short, or be part of work under one of libc's locks
    CALL_RESUMES,  // a wait that goes on as if nothing had happened
    CALL_RESTARTS, // a wait whose timeout starts again
};

enum call_kind call_kind(const struct system_call *call);

/** The call that a thread is blocked in, seen without stopping it. False if it is running. */
bool call_of_thread(pid_t pid, pid_t tid, struct system_call *out);

/** The call that restart_syscall stands for, if libc's code tells; else restart_syscall. */
long call_behind_restart(const struct runtime *runtime, const registers *own,
                         const struct system_call *call);

/**
 * NULL if a stopped thread may be borrowed; otherwise what it is doing. Old frames linger on a
 * stack, and only when `wary` does a trace that may be one of them count against the thread.
 */
const char *safe_point_objection(const struct runtime *runtime, pid_t tid,
                                 const struct thread_state *state, const struct system_call *call,
                                 bool wary);
