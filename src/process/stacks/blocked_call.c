#include "process/stacks/blocked_call.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#include "base/proc.h"
#include "base/words.h"
#include "process/memory.h"

enum subject {
    NO_FILE,
    DESCRIPTOR,
    DESCRIPTOR_COUNT, // one more than the highest of them, which stands for all
    PATH_FIRST,
    PATH_SECOND,
};

struct known_call {
    long number;
    const char *name;
    enum subject subject;
};

// clang-format off
#define CALL(name, subject) {SYS_##name, #name, subject}

static const struct known_call known_calls[] = {
    CALL(read, DESCRIPTOR), CALL(write, DESCRIPTOR), CALL(readv, DESCRIPTOR),
    CALL(writev, DESCRIPTOR), CALL(pread64, DESCRIPTOR), CALL(pwrite64, DESCRIPTOR),
    CALL(preadv, DESCRIPTOR), CALL(pwritev, DESCRIPTOR), CALL(preadv2, DESCRIPTOR),
    CALL(pwritev2, DESCRIPTOR), CALL(recvfrom, DESCRIPTOR), CALL(recvmsg, DESCRIPTOR),
    CALL(recvmmsg, DESCRIPTOR), CALL(sendto, DESCRIPTOR), CALL(sendmsg, DESCRIPTOR),
    CALL(sendmmsg, DESCRIPTOR), CALL(accept, DESCRIPTOR), CALL(accept4, DESCRIPTOR),
    CALL(connect, DESCRIPTOR), CALL(fsync, DESCRIPTOR), CALL(fdatasync, DESCRIPTOR),
    CALL(syncfs, DESCRIPTOR), CALL(sync_file_range, DESCRIPTOR), CALL(flock, DESCRIPTOR),
    CALL(fcntl, DESCRIPTOR), CALL(ioctl, DESCRIPTOR), CALL(close, DESCRIPTOR),
    CALL(fstat, DESCRIPTOR), CALL(ftruncate, DESCRIPTOR), CALL(fallocate, DESCRIPTOR),
    CALL(getdents64, DESCRIPTOR), CALL(sendfile, DESCRIPTOR), CALL(splice, DESCRIPTOR),
    CALL(copy_file_range, DESCRIPTOR),
    CALL(execve, PATH_FIRST), CALL(statfs, PATH_FIRST), CALL(truncate, PATH_FIRST),
    CALL(openat, PATH_SECOND), CALL(newfstatat, PATH_SECOND), CALL(statx, PATH_SECOND),
    CALL(faccessat, PATH_SECOND), CALL(readlinkat, PATH_SECOND), CALL(mkdirat, PATH_SECOND),
    CALL(unlinkat, PATH_SECOND),
    CALL(futex, NO_FILE), CALL(nanosleep, NO_FILE), CALL(clock_nanosleep, NO_FILE),
    CALL(restart_syscall, NO_FILE), CALL(sched_yield, NO_FILE), CALL(ppoll, NO_FILE),
    CALL(pselect6, DESCRIPTOR_COUNT), CALL(epoll_pwait, NO_FILE), CALL(wait4, NO_FILE),
    CALL(waitid, NO_FILE), CALL(clone, NO_FILE), CALL(rt_sigsuspend, NO_FILE),
    CALL(rt_sigtimedwait, NO_FILE), CALL(semop, NO_FILE), CALL(semtimedop, NO_FILE),
    CALL(msgrcv, NO_FILE), CALL(msgsnd, NO_FILE), CALL(io_getevents, NO_FILE),
    CALL(mmap, NO_FILE), CALL(munmap, NO_FILE), CALL(mprotect, NO_FILE), CALL(madvise, NO_FILE),
    CALL(mlock, NO_FILE), CALL(msync, NO_FILE), CALL(brk, NO_FILE), CALL(sync, NO_FILE),
    CALL(getrandom, NO_FILE), CALL(kill, NO_FILE), CALL(tgkill, NO_FILE), CALL(exit, NO_FILE),
    CALL(exit_group, NO_FILE),
#ifdef SYS_clone3
    CALL(clone3, NO_FILE), CALL(io_uring_enter, NO_FILE),
#endif
#ifdef __x86_64__
    CALL(open, PATH_FIRST), CALL(stat, PATH_FIRST), CALL(lstat, PATH_FIRST),
    CALL(access, PATH_FIRST), CALL(readlink, PATH_FIRST), CALL(mkdir, PATH_FIRST),
    CALL(unlink, PATH_FIRST), CALL(rename, PATH_FIRST),
    CALL(poll, NO_FILE), CALL(select, DESCRIPTOR_COUNT), CALL(epoll_wait, NO_FILE),
    CALL(pause, NO_FILE), CALL(vfork, NO_FILE),
#endif
};
// clang-format on

static const struct known_call *find(const struct task_call *call)
{
    for (size_t i = 0; i < COUNT_OF(known_calls); i++)
        if (known_calls[i].number == call->number)
            return &known_calls[i];
    return NULL;
}

void blocked_call_name(const struct task_call *call, char *out, size_t size)
{
    const struct known_call *known = find(call);
    if (known || call->number < 0)
        snprintf(out, size, "%s", known ? known->name : "");
    else
        snprintf(out, size, "%ld", call->number);
}

static void describe_descriptor(pid_t pid, int fd, char *out, size_t size)
{
    char link[64], protocol[32] = "";
    snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid, fd);
    proc_link(out, size, "%s", link);
    if (starts_with(out, "pipe:")) {
        snprintf(out, size, "pipe");
    } else if (starts_with(out, "socket:")) {
        getxattr(link, "system.sockprotoname", protocol, sizeof(protocol) - 1);
        snprintf(out, size, "%s%ssocket", protocol, *protocol ? " " : "");
    }
}

void blocked_call_file(pid_t pid, int memory, const struct task_call *call, char *out, size_t size)
{
    const struct known_call *known = find(call);
    *out = '\0';
    if (known && known->subject == DESCRIPTOR)
        describe_descriptor(pid, (int)call->arguments[0], out, size);
    else if (known && known->subject == DESCRIPTOR_COUNT && (int)call->arguments[0] > 0)
        describe_descriptor(pid, (int)call->arguments[0] - 1, out, size);
    else if (known && known->subject >= PATH_FIRST)
        memory_read_text(memory, call->arguments[known->subject == PATH_SECOND], out, size);
}
