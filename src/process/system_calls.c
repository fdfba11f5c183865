#include "process/system_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "process/arch.h"

#define ANY ANY_ARGUMENT
#define NEEDED(name, ...)                                                                          \
    {                                                                                              \
        SYS_##name, #name, true,                                                                   \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define USED(name, ...)                                                                            \
    {                                                                                              \
        SYS_##name, #name, false,                                                                  \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define ALL_ANY ANY, ANY, ANY, ANY

#define THREAD_FLAGS                                                                               \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |            \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)

// clang-format off
const struct probe_call probe_calls[] = {
    NEEDED(memfd_create, ALL_ANY),
    NEEDED(rt_sigreturn, ALL_ANY),
    NEEDED(openat, ANY, ANY, O_RDONLY | O_CLOEXEC, ANY),
    NEEDED(read, ALL_ANY),
    NEEDED(mmap, ANY, ANY, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE),
    NEEDED(mmap, ANY, ANY, PROT_READ | PROT_WRITE, MAP_SHARED),
    NEEDED(mmap, ANY, ANY, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK),
    NEEDED(mprotect, ANY, ANY, PROT_READ | PROT_WRITE, ANY),
    NEEDED(ftruncate, ALL_ANY),
    NEEDED(fcntl, ANY, F_ADD_SEALS, ANY, ANY),
    NEEDED(clone, THREAD_FLAGS, ANY, ANY, ANY),
    USED(clone3, ALL_ANY), // glibc falls back on clone after ENOSYS
    USED(fcntl, ANY, F_OFD_GETLK, ANY, ANY),
    USED(close, ALL_ANY),
    USED(pread64, ALL_ANY),
    USED(fstat, ALL_ANY),
    USED(newfstatat, ALL_ANY),
    USED(readlinkat, ALL_ANY),
    USED(faccessat, ALL_ANY),
    USED(getdents64, ALL_ANY),
#ifdef SYS_readlink
    USED(open, ANY, O_RDONLY | O_CLOEXEC, ANY, ANY),
    USED(readlink, ALL_ANY),
    USED(stat, ALL_ANY),
    USED(access, ALL_ANY),
#endif
    USED(brk, ALL_ANY),
    USED(munmap, ALL_ANY),
    USED(mremap, ALL_ANY),
    USED(msync, ALL_ANY),
    USED(getrandom, ALL_ANY),
    USED(sched_getaffinity, ALL_ANY),
    USED(madvise, ANY, ANY, MADV_REMOVE, ANY),
    USED(madvise, ANY, ANY, MADV_DONTNEED, ANY),
    USED(rt_sigaction, ALL_ANY),
    USED(rt_sigprocmask, ALL_ANY),
    USED(restart_syscall, ALL_ANY),
    USED(set_robust_list, ALL_ANY),
    USED(rseq, ALL_ANY),
    USED(prctl, PR_SET_NAME, ANY, ANY, ANY),
    USED(futex, ANY, FUTEX_WAIT, ANY, ANY),
    USED(futex, ANY, FUTEX_WAIT_PRIVATE, ANY, ANY),
    USED(futex, ANY, FUTEX_WAKE_PRIVATE, ANY, ANY),
    USED(clock_gettime, CLOCK_MONOTONIC, ANY, ANY, ANY),
    USED(clock_nanosleep, CLOCK_REALTIME, ANY, ANY, ANY),
    USED(sched_yield, ALL_ANY),
    USED(getpid, ALL_ANY),
    USED(gettid, ALL_ANY),
    USED(mprotect, ANY, ANY, PROT_READ, ANY),
    USED(exit, ALL_ANY),
    {0},
};

const struct probe_call osrt_calls[] = {
    USED(statx, ALL_ANY),
    {0},
};

const struct probe_call native_stack_calls[] = {
    USED(process_vm_readv, ALL_ANY),
    USED(getcwd, ALL_ANY),
    USED(sigaltstack, ALL_ANY),
    USED(tgkill, ANY, ANY, 0, ANY),
    USED(prctl, PR_GET_NAME, ANY, ANY, ANY),
    USED(madvise, ANY, ANY, MADV_NOHUGEPAGE, ANY),
    {0},
};

const struct probe_call range_calls[] = {
    USED(futex, ANY, FUTEX_WAKE, ANY, ANY),
    USED(nanosleep, ALL_ANY),
    {0},
};
// clang-format on

static const struct probe_call *find_call(long number)
{
    const struct probe_call *call = probe_calls;
    while (call->name && call->number != number)
        call++;
    return call;
}

bool system_call_starts_thread(long number)
{
    return number == SYS_clone || number == SYS_clone3;
}

bool system_call_is_needed(long number)
{
#ifdef SYS_open
    if (number == SYS_open) // before glibc 2.26
        return true;
#endif
    return system_call_starts_thread(number) ||
           (number != SYS_rt_sigreturn && find_call(number)->needed);
}

static const char *remedy(int os_errno)
{
    switch (os_errno) {
    case ENOENT:
        return "mount /proc in its container";
    case EMFILE:
        return "raise its limit on open files (prlimit --nofile)";
    case EAGAIN:
        return "raise its limit on threads (pids.max of its cgroup, or prlimit --nproc)";
    case ENOMEM:
        return "free some memory, or raise its limit on address space (prlimit --as)";
    default:
        return "allow that call in its seccomp, SELinux or AppArmor policy";
    }
}

struct error *system_call_explain(pid_t pid, const struct system_call *call)
{
    return error_new(ERROR_FAILED, "process %d could not load the probe: %s failed (%s); %s", pid,
                     find_call(call->number)->name, strerror(-call->result), remedy(-call->result));
}
