// What the kernel says of one thread. None of it waits for the process's memory map.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

#define TASK_NAME_SIZE 64

struct task {
    char name[TASK_NAME_SIZE];
    char state; // as in ps
    bool is_traced;
    int64_t cpu_time, wakeups; // since it began; -1 if unknown
};

/** False if the thread has ended. */
bool task_read(pid_t pid, pid_t tid, struct task *out);

/** Since it began. A kernel that does not keep these figures gives zeros. */
struct task_times {
    int64_t ran, waited; // for a core; -1 if they cannot be read
};

/** Cheaper than task_read. */
struct task_times task_read_times(pid_t pid, pid_t tid);

/** The kernel function that it sleeps in, or "". */
void task_read_wchan(pid_t pid, pid_t tid, char *out, size_t size);

/** Where a thread that is not running entered the kernel. */
struct task_call {
    long number; // -1 outside a system call, as in a page fault
    uint64_t arguments[6], sp, pc;
};

enum task_place {
    TASK_HIDDEN, // errno says why
    TASK_RUNNING,
    TASK_AT_REST,
};

enum task_place task_read_call(pid_t pid, pid_t tid, struct task_call *out);
enum task_place task_parse_call(const char *text, struct task_call *out);

typedef VECTOR(const char *) kernel_frames;

/** Appends the functions in the text of a stack file, innermost first. Cuts the text up. */
bool task_parse_kernel_stack(char *text, kernel_frames *out);
