#include "process/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/ptrace.h>

#include "base/proc.h"

#define THIS_ARCHITECTURE (ARCH_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE)
#define OVERRIDE "GPUTAP_IGNORE_SECCOMP"

// A 32-bit value, or UNKNOWN.
typedef int64_t value;
#define UNKNOWN (-1)

// Jumps only go forward, so one pass suffices: an instruction's state merges all that lead to it.
struct machine {
    bool reached;
    value a, x, scratch[BPF_MEMWORDS];
};

static void merge(struct machine *into, const struct machine *from)
{
    if (!into->reached) {
        *into = *from;
        return;
    }
    into->a = into->a == from->a ? into->a : UNKNOWN;
    into->x = into->x == from->x ? into->x : UNKNOWN;
    for (size_t i = 0; i < BPF_MEMWORDS; i++)
        if (into->scratch[i] != from->scratch[i])
            into->scratch[i] = UNKNOWN;
}

static value load_field(const struct probe_call *call, uint32_t offset)
{
    if (offset == offsetof(struct seccomp_data, nr))
        return call->number;
    if (offset == offsetof(struct seccomp_data, arch))
        return THIS_ARCHITECTURE;
    size_t index = (offset - offsetof(struct seccomp_data, args)) / sizeof(uint64_t);
    if (index >= COUNT_OF(call->arguments) || call->arguments[index] == ANY_ARGUMENT)
        return UNKNOWN;
    return (uint32_t)(call->arguments[index] >> (offset % sizeof(uint64_t) ? 32 : 0));
}

static value load(const struct machine *machine, struct sock_filter step,
                  const struct probe_call *call)
{
    switch (BPF_MODE(step.code)) {
    case BPF_ABS:
        return load_field(call, step.k);
    case BPF_IMM:
        return step.k;
    case BPF_MEM:
        return machine->scratch[step.k % BPF_MEMWORDS];
    default:
        return sizeof(struct seccomp_data);
    }
}

static value calculate(unsigned operation, value left, value right)
{
    if (operation == BPF_AND && (!left || !right))
        return 0;
    if (left == UNKNOWN || right == UNKNOWN)
        return UNKNOWN;
    uint32_t a = left, b = right;
    switch (operation) {
    case BPF_ADD:
        return a + b;
    case BPF_SUB:
        return a - b;
    case BPF_MUL:
        return a * b;
    case BPF_DIV:
        return b ? (value)(a / b) : UNKNOWN;
    case BPF_AND:
        return a & b;
    case BPF_OR:
        return a | b;
    case BPF_XOR:
        return a ^ b;
    case BPF_LSH:
        return a << b % 32;
    case BPF_RSH:
        return a >> b % 32;
    case BPF_NEG:
        return -a;
    default:
        return UNKNOWN;
    }
}

static value compare(unsigned operation, value left, value right)
{
    if (left == UNKNOWN || right == UNKNOWN)
        return UNKNOWN;
    switch (operation) {
    case BPF_JEQ:
        return left == right;
    case BPF_JGT:
        return left > right;
    case BPF_JGE:
        return left >= right;
    default:
        return (left & right) != 0;
    }
}

static enum seccomp_outcome outcome_of(value action)
{
    switch (action == UNKNOWN ? SECCOMP_RET_KILL : action & SECCOMP_RET_ACTION_FULL) {
    case SECCOMP_RET_ALLOW:
    case SECCOMP_RET_LOG:
    case SECCOMP_RET_USER_NOTIF: // a supervisor answers
        return SECCOMP_ALLOWS;
    case SECCOMP_RET_ERRNO:
    case SECCOMP_RET_TRACE:
        return SECCOMP_FAILS;
    default:
        return SECCOMP_KILLS;
    }
}

enum seccomp_outcome seccomp_evaluate(const struct sock_filter *program, size_t length,
                                      const struct probe_call *call)
{
    // The one past the end stands for every jump out of the program.
    SCOPED(memory) struct machine *states = calloc(length + 1, sizeof(*states));
    if (!states)
        return SECCOMP_KILLS;
    states[0].reached = true;
    enum seccomp_outcome worst = SECCOMP_ALLOWS;
    for (size_t at = 0; at < length; at++) {
        if (!states[at].reached)
            continue;
        struct machine now = states[at];
        struct sock_filter step = program[at];
        value operand = BPF_SRC(step.code) == BPF_X ? now.x : (value)step.k;
        size_t skip = 0;
        switch (BPF_CLASS(step.code)) {
        case BPF_RET:
            worst = MAX(worst, outcome_of(BPF_RVAL(step.code) == BPF_A ? now.a : (value)step.k));
            continue;
        case BPF_LD:
            now.a = load(&now, step, call);
            break;
        case BPF_LDX:
            now.x = load(&now, step, call);
            break;
        case BPF_ST:
        case BPF_STX:
            now.scratch[step.k % BPF_MEMWORDS] = BPF_CLASS(step.code) == BPF_ST ? now.a : now.x;
            break;
        case BPF_ALU:
            now.a = calculate(BPF_OP(step.code), now.a, operand);
            break;
        case BPF_MISC:
            now.a = now.x = BPF_MISCOP(step.code) == BPF_TAX ? now.a : now.x;
            break;
        default: {
            value holds = compare(BPF_OP(step.code), now.a, operand);
            skip = BPF_OP(step.code) == BPF_JA ? step.k : holds ? step.jt : step.jf;
            if (BPF_OP(step.code) != BPF_JA && holds == UNKNOWN)
                merge(&states[MIN(at + 1 + step.jf, length)], &now);
        }
        }
        merge(&states[MIN(at + 1 + skip, length)], &now);
    }
    return states[length].reached ? SECCOMP_KILLS : worst;
}

static int64_t filter_count(const char *status)
{
    return proc_number(status, "Seccomp_filters", proc_number(status, "Seccomp", 0) != 0);
}

// Container runtimes' filters answer with errors, and allow all that the probe does. Filters that
// kill come from service managers and sandboxes, on top of what the container's first process has.
static struct error *judge_unread(pid_t pid, const char *status)
{
    SCOPED(memory) char *own = proc_read(NULL, "/proc/self/status");
    int64_t inherited = filter_count(own);
    SCOPED(memory) char *ancestor = NULL;
    // A process that entered the container later has no ancestor in it but stands for one.
    for (const char *inside = status; proc_inner_id(inside) > 0; inside = ancestor) {
        inherited = filter_count(inside);
        pid_t parent = proc_number(inside, "PPid", 0);
        free(ancestor);
        ancestor = proc_read(NULL, "/proc/%d/status", parent);
    }
    if (filter_count(status) <= inherited || getenv(OVERRIDE))
        return NULL;
    return error_new(ERROR_PERMISSION,
                     "process %d has a seccomp filter of its own, which might kill it for loading "
                     "the probe and which gputap may not read; run gputap as root on the host, or "
                     "set " OVERRIDE "=1 if you know that the filter never kills",
                     pid);
}

static struct error *judge_filter(pid_t pid, const struct sock_filter *program, size_t length)
{
    for (const struct probe_call *call = probe_calls; call->name; call++) {
        enum seccomp_outcome outcome = seccomp_evaluate(program, length, call);
        if (outcome == SECCOMP_KILLS || (outcome == SECCOMP_FAILS && call->needed))
            return error_new(ERROR_PERMISSION,
                             "the seccomp filter of process %d %s %s, which the probe uses; allow "
                             "that call in the job's seccomp profile",
                             pid, outcome == SECCOMP_KILLS ? "would kill it for" : "forbids",
                             call->name);
    }
    return NULL;
}

struct error *seccomp_check(pid_t pid, pid_t tid)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", tid);
    if (proc_number(status, "Seccomp", 0) != SECCOMP_MODE_FILTER)
        return NULL;
    struct sock_filter program[BPF_MAXINSNS];
    for (long index = 0;; index++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, program);
        if (length < 0)
            return errno == ENOENT ? NULL : judge_unread(pid, status);
        struct error *error = judge_filter(pid, program, length);
        if (error)
            return error;
    }
}
