// Runs a seccomp filter on a call whose arguments are known only in part.
#include <linux/audit.h>
#include <linux/seccomp.h>

#include "process/arch.h"
#include "process/seccomp.h"

#define THIS_ARCHITECTURE (ARCH_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE)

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
