// A copy of a thread's registers and of the top of its stack, to unwind at leisure.
#pragma once

#include "base/bytes.h"
#include "process/maps.h"
#include "process/stacks/machine.h"
#include "process/stacks/task.h"

/** What lies further out changes seldom, and is read from the process when it is needed. */
#define SNAPSHOT_STACK_SIZE (60 << 10)

struct snapshot {
    pid_t tid;
    bool is_taken;
    int failure;           // errno, if the kernel refused
    struct task_call call; // its number is -1 unless the thread was blocked in one
    struct frame_registers registers;
    struct buffer stack; // from `below` bytes before the stack pointer
    size_t below;
    bool is_past; // the thread has moved on, so its stack is not to be read again
};

struct address_space {
    pid_t pid;
    int memory;
    struct maps maps;
};

/** Fills those that have only their tid. Waits up to `patience` for threads to get a core. */
void snapshots_take(const struct address_space *space, struct snapshot *snapshots, size_t count,
                    int64_t patience);

/** The same for one, unless it is running; then false. Never stops it. */
bool snapshot_take_at_rest(const struct address_space *space, struct snapshot *snapshot);

/** Completes one that has its registers. */
void snapshot_copy_stack(const struct address_space *space, struct snapshot *snapshot);
