#include "process/arch.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "base/words.h"
#include "process/memory.h"
#include "process/tracee.h"

// The kernel's own error numbers for a call that is to be made again.
enum {
    ERESTARTSYS = 512,
    ERESTARTNOINTR,
    ERESTARTNOHAND,
    ERESTART_RESTARTBLOCK = 516
};

#define SYSCALL_SIZE 2
#define USER_CS 0x33
#define DIRECTION_FLAG 0x400
#define UC_FP_XSTATE 1
#define UC_SIGCONTEXT_SS 2

#define FXSAVE_SIZE 512
#define XSAVE_SOFTWARE_OFFSET 464
#define XSAVE_MINIMUM_SIZE 576
#define FRAME_VECTORS_OFFSET 1024
_Static_assert(ARCH_FRAME_STACK_OFFSET + sizeof(ucontext_t) <= FRAME_VECTORS_OFFSET, "no overlap");

uint64_t arch_pc(const registers *r)
{
    return r->rip;
}

uint64_t arch_sp(const registers *r)
{
    return r->rsp;
}

static bool will_restart(const registers *r)
{
    int64_t error = -r->rax;
    return (int64_t)r->orig_rax >= 0 && (error == ERESTARTSYS || error == ERESTARTNOINTR ||
                                         error == ERESTARTNOHAND || error == ERESTART_RESTARTBLOCK);
}

struct system_call arch_system_call(const registers *r, int memory, bool at_call_stop)
{
    (void)memory;
    (void)at_call_stop;
    return (struct system_call){
        .number = r->orig_rax,
        .arguments = {r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9},
        .result = r->rax,
        .interrupted = will_restart(r),
    };
}

bool arch_repeat_call(registers *r, const struct system_call *seen)
{
    (void)seen;
    r->rax = -ERESTARTNOHAND;
    return true;
}

void arch_rename_call(registers *r, long number)
{
    r->orig_rax = number;
}

void arch_fail_call(registers *r)
{
    r->rax = -EINTR;
}

// The kernel's own error number stays in rax, and says how the call goes on.
bool arch_study_call(struct tracee *tracee, const registers *r, struct system_call *call)
{
    (void)tracee;
    (void)r;
    (void)call;
    return true;
}

void arch_continue_call(pid_t tid, registers *r, const struct system_call *call)
{
    (void)tid;
    (void)r;
    (void)call;
}

bool arch_close_first(pid_t tid, const registers *r, uint64_t trampoline, int fd)
{
    registers closing = *r;
    closing.rip = trampoline;
    closing.orig_rax = SYS_close;
    closing.rdi = fd;
    return tracee_set_registers(tid, &closing);
}

bool arch_save(pid_t tid, struct thread_state *state)
{
    state->thread_pointer = state->registers.fs_base;
    state->vectors_size = tracee_get(tid, NT_X86_XSTATE, state->vectors, sizeof(state->vectors));
    if (!state->vectors_size && errno == ENODEV) // a processor without XSAVE
        state->vectors_size = tracee_get(tid, NT_PRFPREG, state->vectors, FXSAVE_SIZE);
    return state->registers.cs == USER_CS && state->vectors_size &&
           state->vectors_size < sizeof(state->vectors);
}

bool arch_restore_vectors(pid_t tid, const struct thread_state *state)
{
    return tracee_set(tid, state->vectors_size > FXSAVE_SIZE ? NT_X86_XSTATE : NT_PRFPREG,
                      state->vectors, state->vectors_size);
}

bool arch_has_shadow_stack(pid_t tid)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", tid);
    const char *features = proc_field(status, "x86_Thread_features");
    return features && starts_with(features, "shstk");
}

uint64_t arch_find_trampoline(const struct runtime *runtime)
{
    // glibc's __restore_rt, which it does not export: mov $15, %rax; syscall
    static const unsigned char code[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
    const struct mapping *text =
        maps_at(&runtime->maps, module_symbol(&runtime->libc, "sigaction").address);
    if (!text || !text->executable)
        return 0;
    size_t size = MIN(text->end - text->start, 8U << 20);
    SCOPED(memory) unsigned char *bytes = malloc(size);
    if (!bytes || !memory_read(runtime->memory, text->start, bytes, size))
        return 0;
    const unsigned char *found = memmem(bytes, size, code, sizeof(code));
    return found ? text->start + (found - bytes) : 0;
}

void arch_prepare_call(registers *r, const struct function_call *call)
{
    r->rip = call->function;
    r->rdi = call->arguments[0];
    r->rsi = call->arguments[1];
    r->rdx = call->arguments[2];
    r->rsp = call->next_frame + ARCH_FRAME_STACK_OFFSET - sizeof(call->trampoline);
    r->rax = 0;
    r->orig_rax = -1;
    r->eflags &= ~DIRECTION_FLAG;
}

static uint64_t features_in_use(const struct thread_state *state)
{
    uint64_t features;
    memcpy(&features, state->vectors + FXSAVE_SIZE, sizeof(features));
    return features | 3; // x87 and SSE, whose control words matter even while they are unused
}

// ptrace gives room for every feature, but rt_sigreturn drops all beyond SSE from a frame that is
// larger than the thread's own state, which lacks AMX until the thread uses it.
static size_t saved_vectors_size(const struct thread_state *state)
{
    if (state->vectors_size <= FXSAVE_SIZE)
        return state->vectors_size;
    size_t end = XSAVE_MINIMUM_SIZE;
    for (uint64_t features = features_in_use(state) & ~3; features; features &= features - 1) {
        unsigned size, offset, flags, unused;
        __cpuid_count(0xd, __builtin_ctzll(features), size, offset, flags, unused);
        end = MAX(end, offset + size);
    }
    return MIN(end, state->vectors_size);
}

size_t arch_frame_size(const struct thread_state *state)
{
    return roundup(FRAME_VECTORS_OFFSET + state->vectors_size + FP_XSTATE_MAGIC2_SIZE,
                   ARCH_FRAME_ALIGNMENT);
}

static void write_vectors(unsigned char *area, const struct thread_state *state)
{
    size_t size = saved_vectors_size(state);
    memcpy(area, state->vectors, size);
    if (size <= FXSAVE_SIZE)
        return;
    struct _fpx_sw_bytes description = {
        .magic1 = FP_XSTATE_MAGIC1,
        .extended_size = size + FP_XSTATE_MAGIC2_SIZE,
        .xstate_bv = features_in_use(state),
        .xstate_size = size,
    };
    memcpy(area + XSAVE_SOFTWARE_OFFSET, &description, sizeof(description));
    memcpy(area + size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
}

void arch_write_frame(void *frame, uint64_t address, uint64_t trampoline,
                      const struct thread_state *state)
{
    registers r = state->registers;
    if (will_restart(&r)) { // rt_sigreturn forgets the call, so it is made anew
        r.rip -= SYSCALL_SIZE;
        r.rax = r.orig_rax;
    }
    ucontext_t context = {
        .uc_flags = UC_FP_XSTATE | UC_SIGCONTEXT_SS,
        .uc_stack.ss_flags = ARCH_FRAME_STACK_FLAGS,
        .uc_mcontext.gregs = {r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi, r.rsi,
                              r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.eflags,
                              r.cs | r.ss << 48},
    };
    memcpy(&context.uc_sigmask, &state->signal_mask, sizeof(state->signal_mask));
    unsigned char *bytes = frame;
    if (state->vectors_size) {
        context.uc_mcontext.fpregs = (fpregset_t)(address + FRAME_VECTORS_OFFSET);
        write_vectors(bytes + FRAME_VECTORS_OFFSET, state);
    }
    memcpy(bytes + ARCH_FRAME_STACK_OFFSET - sizeof(trampoline), &trampoline, sizeof(trampoline));
    memcpy(bytes + ARCH_FRAME_STACK_OFFSET, &context, sizeof(context));
}

bool arch_is_signal_context(const ucontext_t *context, uint64_t address)
{
    uint64_t vectors = (uint64_t)context->uc_mcontext.fpregs;
    return (context->uc_mcontext.gregs[REG_CSGSFS] & 0xffffffff) == USER_CS && !context->uc_link &&
           vectors % 64 == 0 && vectors - address < FRAME_VECTORS_OFFSET;
}

#endif
