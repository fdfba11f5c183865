#include "process/arch.h"

#ifdef __aarch64__

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "process/memory.h"
#include "process/tracee.h"

#define SVC_INSTRUCTION 0xd4000001
#define INSTRUCTION_SIZE 4
#define CALL_NUMBER 8
#define LINK_REGISTER 30
#define BRANCH_TYPE_BITS 0xc00

enum {
    SET_STREAMING_SVE = 0x40b,
    SET_ZA = 0x40c,
    SET_GUARDED_STACK = 0x410
};

// How the sets for SVE and SME begin.
struct scalable_header {
    uint32_t size, max_size;
    uint16_t vector_length, max_vector_length, flags, reserved;
};

#define HOLDS_SVE_REGISTERS 1

struct frame {
    siginfo_t info;
    ucontext_t context;
};

uint64_t arch_pc(const registers *r)
{
    return r->pc;
}

uint64_t arch_sp(const registers *r)
{
    return r->sp;
}

// Before a thread stops, the kernel has already wound an interrupted call back to its instruction.
struct system_call arch_system_call(const registers *r, int memory, bool at_call_stop)
{
    struct system_call call = {.number = r->regs[CALL_NUMBER], .result = r->regs[0]};
    memcpy(call.arguments, r->regs, sizeof(call.arguments));
    if (at_call_stop)
        return call;
    uint32_t around[2] = {0};
    memory_read(memory, r->pc - INSTRUCTION_SIZE, around, sizeof(around));
    call.interrupted = around[1] == SVC_INSTRUCTION;
    if (call.interrupted)
        call.result = 0;
    else if (around[0] != SVC_INSTRUCTION)
        call.number = -1;
    return call;
}

// The result has taken the place of the first argument.
bool arch_repeat_call(registers *r, const struct system_call *seen)
{
    if (seen->number != (long)r->regs[CALL_NUMBER] ||
        memcmp(&seen->arguments[1], &r->regs[1], sizeof(seen->arguments) - sizeof(uint64_t)) != 0)
        return false;
    r->regs[0] = seen->arguments[0];
    r->pc -= INSTRUCTION_SIZE;
    return true;
}

void arch_rename_call(registers *r, long number)
{
    r->regs[CALL_NUMBER] = number;
}

void arch_fail_call(registers *r)
{
    r->regs[0] = -EINTR;
    r->pc += INSTRUCTION_SIZE;
}

// Whether the kernel means to go on by restart_syscall shows only by letting it.
bool arch_study_call(struct tracee *tracee, const registers *r, struct system_call *call)
{
    if (call->number != SYS_nanosleep && call->number != SYS_clock_nanosleep &&
        call->number != SYS_futex)
        return true;
    registers now;
    if (!tracee_run_to_call(tracee) || tracee_wait(tracee) != TRACEE_SYSTEM_CALL ||
        !tracee_interrupt(tracee) || !tracee_run(tracee) ||
        tracee_wait(tracee) != TRACEE_INTERRUPTED || !tracee_get_registers(tracee->tid, &now))
        return false;
    call->number = now.regs[CALL_NUMBER];
    return now.pc == r->pc && now.sp == r->sp;
}

static bool ends_at_any_handler(long number)
{
    return number == SYS_restart_syscall || number == SYS_clock_nanosleep || number == SYS_ppoll ||
           number == SYS_pselect6 || number == SYS_epoll_pwait || number == SYS_rt_sigtimedwait;
}

void arch_continue_call(pid_t tid, registers *r, const struct system_call *call)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", tid);
    uint64_t pending = proc_mask(status, "SigPnd") | proc_mask(status, "ShdPnd");
    if (pending & proc_mask(status, "SigCgt") & ~proc_mask(status, "SigBlk") &&
        ends_at_any_handler(call->number))
        arch_fail_call(r);
    else
        r->regs[CALL_NUMBER] = call->number;
}

bool arch_close_first(pid_t tid, const registers *r, uint64_t trampoline, int fd)
{
    // rt_sigreturn ignores both changes, should we die between the two steps.
    registers closing = *r;
    closing.pc = trampoline;
    closing.regs[0] = fd;
    return tracee_set_registers(tid, &closing) &&
           tracee_set(tid, NT_ARM_SYSTEM_CALL, &(int){SYS_close}, sizeof(int));
}

static struct scalable_header read_header(pid_t tid, int set)
{
    struct scalable_header header = {0};
    tracee_get(tid, set, &header, sizeof(header));
    return header;
}

static bool save_sve(pid_t tid, struct thread_state *state)
{
    struct scalable_header header = read_header(tid, NT_ARM_SVE);
    if (!(header.flags & HOLDS_SVE_REGISTERS))
        return true;
    // The register set and the frame's record differ only in their first 16 bytes.
    unsigned char *record = state->vectors + state->vectors_size;
    size_t size = roundup(SVE_SIG_CONTEXT_SIZE(header.vector_length / 16), 16);
    state->vectors_size += size;
    if (state->vectors_size + 16 > sizeof(((mcontext_t *)NULL)->__reserved) ||
        tracee_get(tid, NT_ARM_SVE, record, size) != size)
        return false;
    struct sve_context start = {.head = {SVE_MAGIC, size}, .vl = header.vector_length};
    memcpy(record, &start, sizeof(start));
    return true;
}

// state->vectors holds the records of a signal frame.
bool arch_save(pid_t tid, struct thread_state *state)
{
    struct user_fpsimd_struct set;
    if (!tracee_get(tid, NT_ARM_TLS, &state->thread_pointer, sizeof(state->thread_pointer)) ||
        !tracee_get(tid, NT_PRFPREG, &set, sizeof(set)) ||
        read_header(tid, SET_STREAMING_SVE).flags & HOLDS_SVE_REGISTERS ||
        read_header(tid, SET_ZA).size > sizeof(struct scalable_header))
        return false;
    struct fpsimd_context record = {{FPSIMD_MAGIC, sizeof(record)}, set.fpsr, set.fpcr, {0}};
    memcpy(record.vregs, set.vregs, sizeof(record.vregs));
    memcpy(state->vectors, &record, sizeof(record));
    state->vectors_size = sizeof(record);
    return save_sve(tid, state);
}

bool arch_restore_vectors(pid_t tid, const struct thread_state *state)
{
    struct fpsimd_context record;
    memcpy(&record, state->vectors, sizeof(record));
    struct user_fpsimd_struct set = {.fpsr = record.fpsr, .fpcr = record.fpcr};
    memcpy(set.vregs, record.vregs, sizeof(set.vregs));
    return state->vectors_size == sizeof(record) && tracee_set(tid, NT_PRFPREG, &set, sizeof(set));
}

bool arch_has_shadow_stack(pid_t tid)
{
    struct {
        uint64_t enabled, locked, pointer;
    } stack;
    return tracee_get(tid, SET_GUARDED_STACK, &stack, sizeof(stack)) && stack.enabled & 1;
}

uint64_t arch_find_trampoline(const struct runtime *runtime)
{
    return module_symbol(&runtime->vdso, "__kernel_rt_sigreturn").address;
}

void arch_prepare_call(registers *r, const struct function_call *call)
{
    r->pc = call->function;
    memcpy(r->regs, call->arguments, sizeof(call->arguments));
    r->regs[LINK_REGISTER] = call->trampoline;
    r->sp = call->next_frame;
    r->pstate &= ~BRANCH_TYPE_BITS;
}

size_t arch_frame_size(const struct thread_state *state)
{
    (void)state;
    return roundup(sizeof(struct frame), ARCH_FRAME_ALIGNMENT);
}

void arch_write_frame(void *frame, uint64_t address, uint64_t trampoline,
                      const struct thread_state *state)
{
    (void)address;
    (void)trampoline;
    const registers *r = &state->registers;
    ucontext_t context = {
        .uc_stack.ss_flags = ARCH_FRAME_STACK_FLAGS,
        .uc_mcontext = {.sp = r->sp, .pc = r->pc, .pstate = r->pstate},
    };
    memcpy(context.uc_mcontext.regs, r->regs, sizeof(r->regs));
    memcpy(&context.uc_sigmask, &state->signal_mask, sizeof(state->signal_mask));
    // Every frame must have this record.
    struct _aarch64_ctx empty = {FPSIMD_MAGIC, sizeof(struct fpsimd_context)};
    memcpy(context.uc_mcontext.__reserved, &empty, sizeof(empty));
    memcpy(context.uc_mcontext.__reserved, state->vectors, state->vectors_size);
    memcpy((char *)frame + offsetof(struct frame, context), &context, sizeof(context));
}

bool arch_is_signal_context(const ucontext_t *context, uint64_t address)
{
    (void)address;
    struct _aarch64_ctx first;
    memcpy(&first, context->uc_mcontext.__reserved, sizeof(first));
    return first.magic == FPSIMD_MAGIC && first.size == sizeof(struct fpsimd_context) &&
           !context->uc_link;
}

#endif
