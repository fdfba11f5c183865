// The stacks of another process's threads: kernel, native and Python frames in their true order.
// See docs/reference/stacks.md. A reader belongs to one thread at a time, and any call can
// wait for as long as the process's memory map is locked.
#pragma once

#include <limits.h>

#include "process/stacks/binaries.h"
#include "process/stacks/merge.h"
#include "process/stacks/task.h"

struct thread_stack {
    pid_t tid;
    thread_frames frames;
    const struct python_thread *python; // NULL if Python does not know the thread

    // Only in whole stacks:
    struct task task;
    bool is_complete;   // the native frames reach the thread's first
    int native_failure; // errno, if the kernel kept its registers from us
    char wchan[64], system_call[32], file[512];
    char *kernel_text;
};

typedef VECTOR(struct thread_stack) thread_stacks;

void thread_stacks_free(thread_stacks *stacks);

static inline void scoped_thread_stacks(thread_stacks *stacks)
{
    thread_stacks_free(stacks);
}

struct stack_reader;

/** `binaries` may be shared between readers, and must outlast them. */
struct error *stack_reader_open(pid_t pid, struct binaries *binaries, struct stack_reader **out);
void stack_reader_close(struct stack_reader *reader);
DEFINE_SCOPED(stack_reader, stack_reader_close)

/** NULL if the process has no Python that can be read; *why then says so, unless it has none. */
struct python_reader *stack_reader_python(const struct stack_reader *reader,
                                          const struct error **why);

/** The Python threads behind the latest stacks. */
struct python_threads stack_reader_python_threads(const struct stack_reader *reader);

// These append to `out`, whose texts last until the next call. They fail if the process has
// ended or runs another program.

/** Cheap: Python frames alone, or without Python the native frames of the main thread. */
struct error *stack_reader_sample(struct stack_reader *reader, thread_stacks *out);

/** Every thread, with all its frames. */
struct error *stack_reader_whole(struct stack_reader *reader, thread_stacks *out);

/** The native and Python frames of those of these threads that are not running. */
struct error *stack_reader_at_rest(struct stack_reader *reader, const pid_t *tids, size_t count,
                                   thread_stacks *out);

/** What the kernel alone can tell, which needs no reader and never waits for the memory map. */
void stacks_from_kernel(pid_t pid, thread_stacks *out);
