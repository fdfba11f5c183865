// confine ACTION CALL COMMAND...: runs a command under a seccomp filter that answers one system
// call with ACTION (kill, trap or errno). If CALL is "others", it answers all but the probe's calls
// and those that the test programs make; "unlisted" also spares the calls of every source.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/system_calls.h"

static struct sock_filter program[256] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
};
static unsigned short length = 1;

static void answer(long number, unsigned action)
{
    program[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
    program[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action);
}

int main(int argc, char **argv)
{
    static const long own_calls[] = {
        SYS_execve,     SYS_write, SYS_exit_group, SYS_prlimit64, SYS_set_tid_address,
#ifdef SYS_arch_prctl
        SYS_arch_prctl,
#endif
    };
    if (argc < 4)
        return 2;
    unsigned action = strcmp(argv[1], "kill") == 0   ? SECCOMP_RET_KILL_PROCESS
                      : strcmp(argv[1], "trap") == 0 ? SECCOMP_RET_TRAP
                                                     : SECCOMP_RET_ERRNO | EPERM;
    bool all = strcmp(argv[2], "unlisted") == 0;
    bool others = all || strcmp(argv[2], "others") == 0;
    for (const struct probe_call *call = probe_calls; call->name; call++)
        if (others || strcmp(call->name, argv[2]) == 0)
            answer(call->number, others ? SECCOMP_RET_ALLOW : action);
    for (size_t i = 0; i < COUNT_OF(own_calls); i++)
        answer(own_calls[i], SECCOMP_RET_ALLOW);
    const struct probe_call *requested[] = {osrt_calls, native_stack_calls, range_calls};
    for (size_t i = 0; i < COUNT_OF(requested); i++)
        for (const struct probe_call *call = requested[i]; call->name; call++)
            if (all || strcmp(call->name, argv[2]) == 0)
                answer(call->number, all ? SECCOMP_RET_ALLOW : action);
    if (strcmp(argv[2], "ptrace") == 0)
        answer(SYS_ptrace, action);
    if (strcmp(argv[2], "openat2") == 0)
        answer(SYS_openat2, action);
    if (strcmp(argv[2], "socket") == 0)
        answer(SYS_socket, action);
    program[length++] =
        (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, others ? action : SECCOMP_RET_ALLOW);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){length, program}) == 0)
        execv(argv[3], argv + 3);
    perror(argv[3]);
    return 1;
}
