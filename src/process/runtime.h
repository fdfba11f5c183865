// The C library and dynamic loader of another process: what loading calls and must keep clear of.
#pragma once

#include "base/error.h"
#include "process/maps.h"
#include "process/module.h"

struct runtime {
    pid_t pid;
    int memory;
    struct maps maps;
    struct module libc, vdso;
    uint64_t dlopen, syscall, swab, debug_state;
    struct symbol loader_data, fork, poll, sleep;
    int64_t errno_offset; // from the thread pointer
    // The files whose code may hold a lock that dlopen needs: glibc's own, and any other malloc.
    VECTOR(uint64_t) locking_inodes;
};

/**
 * Opens the process's memory with `access` (O_RDONLY or O_RDWR), without stopping it. ERROR_BUSY
 * means that it is starting or loading a library just now.
 */
struct error *runtime_open(pid_t pid, int access, struct runtime **out);

/** Accepts NULL. */
void runtime_close(struct runtime *runtime);
DEFINE_SCOPED(runtime, runtime_close)

/** Whether code in this mapping may hold a lock that dlopen needs. */
bool runtime_may_hold_lock(const struct runtime *runtime, const struct mapping *code);

/** Whether a thread is inside dlopen or the like, its constructors and callbacks included. */
bool runtime_loader_busy(const struct runtime *runtime);
