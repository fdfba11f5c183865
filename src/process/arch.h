// What differs between processors: registers, and the frames that rt_sigreturn restores them from.
#pragma once

#include <elf.h>
#include <sys/ucontext.h>
#include <sys/user.h>

#include "process/runtime.h"

#if defined(__x86_64__)
#define ARCH_MACHINE EM_X86_64
#define ARCH_RED_ZONE 128
#define ARCH_FRAME_STACK_OFFSET 16 // from a frame to the stack pointer that rt_sigreturn expects
#elif defined(__aarch64__)
#define ARCH_MACHINE EM_AARCH64
#define ARCH_RED_ZONE 0
#define ARCH_FRAME_STACK_OFFSET 0
#else
#error "gputap runs on x86-64 and aarch64"
#endif

#define ARCH_FRAME_ALIGNMENT 64
#define ARCH_VECTORS_SIZE 16384

// Flags that sigaltstack rejects, so that rt_sigreturn leaves the job's alternate stack alone.
#define ARCH_FRAME_STACK_FLAGS 0x7ff0

typedef struct user_regs_struct registers;

struct system_call {
    long number; // -1 for none
    uint64_t arguments[6];
    int64_t result;
    bool interrupted; // the kernel will make the call again when the thread goes on
};

/** All that must be put back in a thread. */
struct thread_state {
    registers registers;
    uint64_t signal_mask, thread_pointer;
    size_t vectors_size;
    _Alignas(16) unsigned char vectors[ARCH_VECTORS_SIZE];
};

struct function_call {
    uint64_t function, arguments[3];
    uint64_t trampoline, next_frame; // it returns to the first, which restores the second
};

uint64_t arch_pc(const registers *registers);
uint64_t arch_sp(const registers *registers);

/** The call that a thread stopped in or just after. `at_call_stop`: at a ptrace system call stop.
 */
struct system_call arch_system_call(const registers *registers, int memory, bool at_call_stop);

/**
 * Has a call that failed with EINTR made again, unless a signal handler runs first. `seen` is the
 * call that the thread was in just before it stopped. False if too little is known to do so.
 */
bool arch_repeat_call(registers *registers, const struct system_call *seen);

/** Changes which call a frame makes anew in place of an interrupted one. */
void arch_rename_call(registers *registers, long number);

/** Has an interrupted call fail with EINTR. */
void arch_fail_call(registers *registers);

struct tracee;

/** Finds out what arch_continue_call needs to know. False if the thread has moved on meanwhile. */
bool arch_study_call(struct tracee *tracee, const registers *registers, struct system_call *call);

/** Has an interrupted call go on with the time that it had left, or end for a pending signal. */
void arch_continue_call(pid_t tid, registers *registers, const struct system_call *call);

/** At the entry of rt_sigreturn: has the thread close `fd` first, and then start over. */
bool arch_close_first(pid_t tid, const registers *registers, uint64_t trampoline, int fd);

/** Fills in the thread pointer and vectors. False if the thread cannot be borrowed just now. */
bool arch_save(pid_t tid, struct thread_state *state);

/** False if only a frame can restore them. */
bool arch_restore_vectors(pid_t tid, const struct thread_state *state);

bool arch_has_shadow_stack(pid_t tid);

/** The address of code that calls rt_sigreturn, or 0. */
uint64_t arch_find_trampoline(const struct runtime *runtime);

void arch_prepare_call(registers *registers, const struct function_call *call);

/** A multiple of ARCH_FRAME_ALIGNMENT. */
size_t arch_frame_size(const struct thread_state *state);

/** Fills zeroed memory with a frame that restores `state` from `address` in the job. */
void arch_write_frame(void *frame, uint64_t address, uint64_t trampoline,
                      const struct thread_state *state);

/** Whether the kernel wrote this, found at `address` on a stack, to run a signal handler. */
bool arch_is_signal_context(const ucontext_t *context, uint64_t address);
