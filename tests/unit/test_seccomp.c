// Random filters, run by our evaluator and by the kernel.
#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/seccomp.h"
#include "unit/unit.h"

#define LENGTH 24
#define PROLOGUE 5

#define PICK(seed, ...)                                                                            \
    ((const unsigned[]){__VA_ARGS__}[next_random(seed) % COUNT_OF(((unsigned[]){__VA_ARGS__}))])

static struct sock_filter random_step(uint64_t *seed, unsigned reach)
{
    unsigned small = next_random(seed) % 8, source = PICK(seed, BPF_K, BPF_X);
    unsigned code = PICK(seed, BPF_LD | BPF_ABS, BPF_LD | BPF_ABS, BPF_ALU, BPF_ALU, BPF_JMP,
                         BPF_JMP, BPF_JMP, BPF_JMP, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA, BPF_ST,
                         BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_LDX | BPF_IMM);
    if (code == (BPF_LD | BPF_ABS))
        return (struct sock_filter)BPF_STMT(code, offsetof(struct seccomp_data, args) + small * 4);
    if (code == BPF_ALU)
        code |= source |
                PICK(seed, BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR, BPF_LSH, BPF_RSH);
    if (code != BPF_JMP)
        return (struct sock_filter)BPF_STMT(code, BPF_CLASS(code) == BPF_ALU ? small : small % 2);
    code |= source | PICK(seed, BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET);
    return (struct sock_filter)BPF_JUMP(code, small, next_random(seed) % reach,
                                        next_random(seed) % MIN(reach, 2));
}

static void random_filter(uint64_t *seed, struct sock_filter program[LENGTH])
{
    program[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS, offsetof(struct seccomp_data, nr));
    program[1] = (struct sock_filter)BPF_STMT(BPF_ST, 0);
    program[2] = (struct sock_filter)BPF_STMT(BPF_STX, 1);
    program[3] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0);
    program[4] = program[LENGTH - 2] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    for (unsigned at = PROLOGUE; at < LENGTH - 4; at++)
        program[at] = random_step(seed, LENGTH - 1 - at);
    program[LENGTH - 4] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET, 1, 0, 1);
    program[LENGTH - 3] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM);
    program[LENGTH - 1] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
}

static enum seccomp_outcome ask_kernel(struct sock_filter *program, const uint64_t *arguments)
{
    pid_t child = fork();
    if (child == 0) {
        if (prctl(PR_SET_DUMPABLE, 0L) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH, program}))
            _exit(9);
        _exit(syscall(SYS_getppid, arguments[0], arguments[1], arguments[2], arguments[3]) < 0
                  ? SECCOMP_FAILS
                  : SECCOMP_ALLOWS);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SECCOMP_KILLS;
}

TEST(agrees_with_the_kernel_and_assumes_the_worst_of_unknown_arguments)
{
    uint64_t seed = 1;
    int seen[3] = {0};
    for (int round = 0; round < 400; round++) {
        struct sock_filter program[LENGTH];
        random_filter(&seed, program);
        struct probe_call call = {.number = SYS_getppid};
        for (size_t i = 0; i < COUNT_OF(call.arguments); i++)
            call.arguments[i] = next_random(&seed) & 0x700000007;
        enum seccomp_outcome real = ask_kernel(program, call.arguments);
        assert_int_equal(seccomp_evaluate(program, LENGTH, &call), real);
        call.arguments[round % 4] = ANY_ARGUMENT;
        assert_true(seccomp_evaluate(program, LENGTH, &call) >= real);
        seen[real]++;
    }
    assert_true(seen[SECCOMP_ALLOWS] > 10 && seen[SECCOMP_FAILS] > 10 && seen[SECCOMP_KILLS] > 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_the_kernel_and_assumes_the_worst_of_unknown_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
