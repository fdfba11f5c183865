// A trace may be made to exploit its reader, which then should find nothing but that record.
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "console/reports/reading.h"

#define NICENESS 5
#define X32_CALLS 0x40000000

#ifdef __aarch64__
#define OWN_ARCH AUDIT_ARCH_AARCH64
#else
#define OWN_ARCH AUDIT_ARCH_X86_64
#endif

static bool limit(int resource, rlim_t most)
{
    struct rlimit now;
    getrlimit(resource, &now);
    most = MIN(most, now.rlim_max);
    return setrlimit(resource, &(struct rlimit){most, most}) == 0;
}

static void die_first_for_want_of_memory(void)
{
    SCOPED(fd) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    dprintf(fd, "1000");
}

/** Does nothing on a kernel without Landlock. */
static void keep_to_folder(void)
{
    struct landlock_ruleset_attr all = {.handled_access_fs = 2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1};
    SCOPED(fd) int rules = (int)syscall(SYS_landlock_create_ruleset, &all, sizeof(all), 0);
    SCOPED(fd) int folder = open(".", O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr here = {
        .allowed_access = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE |
                          LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |
                          LANDLOCK_ACCESS_FS_REMOVE_FILE,
        .parent_fd = folder};
    if (syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &here, 0) == 0)
        syscall(SYS_landlock_restrict_self, rules, 0);
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define REFUSE_CALL(name) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), REFUSE

/** Does nothing on a kernel without seccomp. */
static void keep_from_network_and_processes(void)
{
    struct sock_filter program[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0),
        REFUSE,
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, X32_CALLS, 0, 1),
        REFUSE,
        REFUSE_CALL(socket),
        REFUSE_CALL(connect),
        REFUSE_CALL(io_uring_setup),
        REFUSE_CALL(execve),
        REFUSE_CALL(execveat),
        REFUSE_CALL(kill),
        REFUSE_CALL(tkill),
        REFUSE_CALL(tgkill),
        REFUSE_CALL(rt_sigqueueinfo),
        REFUSE_CALL(rt_tgsigqueueinfo),
        REFUSE_CALL(pidfd_open),
        REFUSE_CALL(ptrace),
        REFUSE_CALL(process_vm_readv),
        REFUSE_CALL(process_vm_writev),
        REFUSE_CALL(truncate), // which the first Landlock does not cover
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(program), program});
}

void reader_confine(void)
{
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    keep_to_folder();
    keep_from_network_and_processes();
}

struct error *reader_limit(uint64_t memory_bytes, uint64_t file_bytes)
{
    setpriority(PRIO_PROCESS, 0, NICENESS);
    die_first_for_want_of_memory();
    return limit(RLIMIT_CORE, 0) && limit(RLIMIT_FSIZE, file_bytes) &&
                   limit(RLIMIT_DATA, memory_bytes)
               ? NULL
               : error_os(errno, "cannot limit the reader");
}
