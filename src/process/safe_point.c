#include "process/safe_point.h"

#include <linux/futex.h>
#include <linux/rseq.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "process/memory.h"
#include "process/stacks/task.h"

#define STACK_NEEDED (64 << 10) // our frames, dlopen, pthread_create and one signal handler
#define STACK_SEARCHED (32 << 10)
#define FORK_SEARCHED 1024
#define TLS_SEARCHED (64 << 10)
#define LONGEST_SEQUENCE (64 << 10)   // or else other data would pass for one
#define GET_RSEQ_CONFIGURATION 0x420f // Linux 5.13

#ifdef SYS_poll
#define POLL_CALL SYS_poll
#else
#define POLL_CALL SYS_ppoll
#endif

// glibc's locks and other allocators' wait by FUTEX_WAIT, with 2 for "contended". So do condition
// variables before glibc 2.25 and OpenMP's barriers, with a counter.
static bool is_lock_wait(const struct system_call *call)
{
    uint32_t value = call->arguments[2];
    switch (call->arguments[1] & FUTEX_CMD_MASK) {
    case FUTEX_WAIT_BITSET:
        return false;
    case FUTEX_WAIT:
        return value == 2 || (call->arguments[3] && value > 2);
    default:
        return true;
    }
}

enum call_kind call_kind(const struct system_call *call)
{
    const uint64_t *arguments = call->arguments;
    switch (call->number) {
    case SYS_futex:
        return is_lock_wait(call) ? CALL_UNSAFE : CALL_RESUMES;
    case SYS_restart_syscall: // a sleep, poll or futex wait that was stopped before
        return arguments[1] == FUTEX_WAIT_PRIVATE && is_lock_wait(call) ? CALL_UNSAFE
                                                                        : CALL_RESUMES;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        return (int)arguments[3] > 0 ? CALL_RESTARTS : CALL_RESUMES;
    case SYS_rt_sigtimedwait:
        return arguments[2] ? CALL_RESTARTS : CALL_RESUMES;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL ? CALL_UNSAFE : CALL_RESUMES;
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL ? CALL_UNSAFE : CALL_RESUMES;
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_pause:
#endif
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_accept:
    case SYS_accept4:
    case SYS_flock:
        return CALL_RESUMES;
    case SYS_read: // malloc reads small files under its lock, but never has to wait for them
    case SYS_readv:
        return call->interrupted ? CALL_RESUMES : CALL_UNSAFE;
    default:
        return CALL_UNSAFE;
    }
}

bool call_of_thread(pid_t pid, pid_t tid, struct system_call *out)
{
    // One that is ending is in no call, and has no registers.
    struct task_call call = {0};
    if (task_read_call(pid, tid, &call) != TASK_AT_REST && call.number >= 0)
        return false;
    *out = (struct system_call){.number = call.number, .interrupted = true};
    memcpy(out->arguments, call.arguments, sizeof(out->arguments));
    return true;
}

long call_behind_restart(const struct runtime *runtime, const registers *own,
                         const struct system_call *call)
{
    // Stale addresses on the stack must not make another wait pass for one of these, so the
    // arguments must fit too: a clock, or a number of descriptors that is no futex operation.
    uint64_t count = call->arguments[1];
    bool like_sleep = call->arguments[0] <= CLOCK_TAI;
    bool like_poll =
        count < FUTEX_PRIVATE_FLAG && count != FUTEX_WAIT && count != FUTEX_WAIT_BITSET;
    // The instruction is in the function itself, or since glibc 2.41 a few small frames below it.
    uint64_t addresses[16] = {arch_pc(own)};
    memory_read(runtime->memory, arch_sp(own), addresses + 1, sizeof(addresses) - sizeof(uint64_t));
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        if (like_sleep && symbol_holds(runtime->sleep, addresses[i]))
            return SYS_clock_nanosleep;
        if ((like_poll || i == 0) && symbol_holds(runtime->poll, addresses[i]))
            return POLL_CALL;
    }
    return SYS_restart_syscall;
}

// A coroutine's stack may be anywhere, with other data just below it. So the room is known only on
// the main stack, and on one of glibc's making: a guard below, and the thread's descriptor on top.
static bool has_stack_room(const struct runtime *runtime, const struct mapping *stack,
                           const struct thread_state *state)
{
    uint64_t sp = arch_sp(&state->registers), lowest = sp - STACK_NEEDED;
    char byte;
    if (strcmp(stack->path, "[stack]") == 0) // reading there makes it grow, if it can
        return maps_at(&runtime->maps, lowest) == stack ||
               (!maps_at(&runtime->maps, lowest) && memory_read(runtime->memory, lowest, &byte, 1));
    if (state->thread_pointer <= sp || state->thread_pointer >= stack->end || lowest < stack->start)
        return false;
    const struct mapping *guard = maps_at(&runtime->maps, stack->start - 1);
    if (guard && !guard->readable)
        return true;
    // Since glibc 2.42 the guard may be part of the mapping, and shows only by being unreadable.
    return !memory_read(runtime->memory, stack->start, &byte, 1) &&
           memory_read(runtime->memory, lowest, &byte, 1);
}

static const char *search_stack(const struct runtime *runtime, const struct mapping *stack,
                                const struct thread_state *state, bool wary)
{
    uint64_t words[(STACK_SEARCHED + sizeof(ucontext_t)) / sizeof(uint64_t)] = {0};
    uint64_t start = arch_sp(&state->registers) & ~UINT64_C(15);
    size_t size = MIN(stack->end - start, STACK_SEARCHED);
    if (!memory_read(runtime->memory, start, words, size))
        return "starting another program";
    for (size_t at = 0; at < size; at += sizeof(*words)) {
        const uint64_t *word = &words[at / sizeof(*words)];
        if (wary && at < FORK_SEARCHED && symbol_holds(runtime->fork, *word))
            return "forking";
        const ucontext_t *context = (const ucontext_t *)word;
        if (at % 16 || !arch_is_signal_context(context, start + at) ||
            context->uc_stack.ss_flags == ARCH_FRAME_STACK_FLAGS)
            continue;
        // A handler runs with its own signal blocked, unless it asked otherwise.
        uint64_t mask_before;
        memcpy(&mask_before, &context->uc_sigmask, sizeof(mask_before));
        if (wary || state->signal_mask & ~mask_before)
            return "in a signal handler";
    }
    return NULL;
}

// As large and as aligned as struct rseq was at first.
struct rseq_area {
    uint32_t cpu_at_start, cpu;
    uint64_t sequence, rest[2];
};

static bool sequence_holds(int memory, uint64_t address, uint64_t pc)
{
    struct rseq_cs sequence;
    return address && memory_read(memory, address, &sequence, sizeof(sequence)) &&
           !sequence.version && sequence.post_commit_offset < LONGEST_SEQUENCE &&
           pc - sequence.start_ip < sequence.post_commit_offset;
}

// For a kernel that does not tell where the thread's area is. Libraries keep it in static TLS.
static bool nearby_area_holds(const struct runtime *runtime, uint64_t thread_pointer, uint64_t pc)
{
    const struct mapping *tls = maps_at(&runtime->maps, thread_pointer);
    if (!tls)
        return false;
    struct rseq_area areas[2 * TLS_SEARCHED / sizeof(struct rseq_area)];
    uint64_t start = MAX(tls->start, (thread_pointer - TLS_SEARCHED) & -sizeof(*areas));
    size_t size = MIN(tls->end - start, sizeof(areas));
    if (!memory_read(runtime->memory, start, areas, size))
        return false;
    for (const struct rseq_area *area = areas; area < areas + size / sizeof(*areas); area++)
        if (area->cpu == area->cpu_at_start && sequence_holds(runtime->memory, area->sequence, pc))
            return true;
    return false;
}

// The kernel would abort such a section after a stop, but not once we have moved the thread.
static bool in_restartable_sequence(const struct runtime *runtime, pid_t tid,
                                    const struct thread_state *state)
{
    struct {
        uint64_t address;
        uint32_t size, signature, flags, padding;
    } area;
    uint64_t current, pc = arch_pc(&state->registers);
    if (ptrace(GET_RSEQ_CONFIGURATION, tid, sizeof(area), &area) < 0)
        return nearby_area_holds(runtime, state->thread_pointer, pc);
    return area.address &&
           memory_read(runtime->memory, area.address + offsetof(struct rseq, rseq_cs), &current,
                       sizeof(current)) &&
           sequence_holds(runtime->memory, current, pc);
}

const char *safe_point_objection(const struct runtime *runtime, pid_t tid,
                                 const struct thread_state *state, const struct system_call *call,
                                 bool wary)
{
    uint64_t pc = arch_pc(&state->registers);
    const struct mapping *code = maps_at(&runtime->maps, pc);
    const struct mapping *stack = maps_at(&runtime->maps, arch_sp(&state->registers));
    if (!code || !code->executable || !stack)
        return "changing its mappings";
    if (runtime_may_hold_lock(runtime, code) && call_kind(call) == CALL_UNSAFE)
        return "inside the C library or the allocator";
    if (in_restartable_sequence(runtime, tid, state))
        return "in a restartable sequence";
    if (runtime_loader_busy(runtime))
        return "loading a library";
    const char *objection = search_stack(runtime, stack, state, wary);
    if (objection)
        return objection;
    return has_stack_room(runtime, stack, state) ? NULL : "on a small or unknown stack";
}
