#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/proc.h"
#include "process/access.h"
#include "process/arch.h"
#include "process/cgroup.h"
#include "process/headroom.h"
#include "process/identity.h"
#include "process/probe_memory.h"
#include "process/runtime.h"
#include "process/target.h"
#include "unit/unit.h"
#include "wire/shared.h"

#define STRINGS(literal) ((struct strings){(char[]){literal}, sizeof(literal)})

TEST(fields_match_whole_keys_at_line_starts)
{
    const char *status = "Name:\tUid: 7\nSeccomp_filters:\t3\nSeccomp:\t2\nUid:\t5\t6\n"
                         "NSpid:\t900\t40\t1\nMax file size   unlimited\n";
    assert_int_equal(proc_number(status, "Seccomp", -1), 2);
    assert_int_equal(proc_number(status, "Uid", -1), 5);
    assert_int_equal(proc_number(status, "Max file size", -1), -1);
    assert_int_equal(proc_number(NULL, "Uid", -1), -1);
    assert_int_equal(proc_inner_id(status), 1);
    assert_int_equal(proc_inner_id("NSpid:\t900\nNSsid:\t1\t2\n"), -1);
}

TEST(commands_go_by_program_script_module_and_title)
{
    struct strings script = STRINGS("/v/bin/python3\0-u\0-W\0ignore\0-Xdev\0a/train.py\0data.py");
    assert_true(command_has_name(script, "python3"));
    assert_true(command_has_name(script, "train.py"));
    assert_true(command_has_name(script, "a/train.py"));
    assert_false(command_has_name(script, "data.py"));
    assert_false(command_has_name(script, "ignore"));
    assert_false(command_has_name(script, "train"));
    assert_true(command_has_name(STRINGS("python\0-um\0vllm.serve\0x"), "vllm.serve"));
    assert_true(command_has_name(STRINGS("python\0-mvllm.serve"), "vllm.serve"));
    assert_false(command_has_name(STRINGS("python\0-c\0train.py"), "train.py"));
    assert_false(command_has_name(STRINGS("vim\0train.py"), "train.py"));
    assert_true(command_has_name(STRINGS("VLLM::Worker_TP1   \0\0"), "VLLM::Worker_TP1"));
    assert_false(command_has_name(STRINGS("VLLM::Worker_TP10"), "VLLM::Worker_TP1"));
}

TEST(ranks_come_from_the_first_variable_that_holds_one)
{
    int rank;
    assert_int_equal(environment_rank(STRINGS("LOCAL_RANK=1\0SLURM_PROCID=2\0RANK=9"), &rank),
                     RANK_FROM_LAUNCHER);
    assert_int_equal(rank, 9);
    assert_int_equal(environment_rank(STRINGS("RANK=-1\0SLURM_PROCID=2"), &rank),
                     RANK_FROM_SCHEDULER);
    assert_int_equal(rank, 2);
    assert_int_equal(environment_rank(STRINGS("RANK=99999999999\0RANKS=1"), &rank), RANK_UNKNOWN);
    assert_int_equal(rank, -1);
    assert_int_equal(title_ranks("sglang::scheduler_DP1_TP3").tensor, 3);
    assert_int_equal(title_ranks("/runs/llama_TP8/python").tensor, -1);
}

static void assert_group(const char *groups, const char *mounts, const char *folder, int levels)
{
    SCOPED(memory) char *own_groups = strdup(groups), *own_mounts = strdup(mounts);
    struct cgroup group;
    assert_int_equal(cgroup_parse(own_groups, own_mounts, "memory", &group), folder != NULL);
    if (!folder)
        return;
    assert_string_equal(group.folder, folder);
    while (cgroup_ascend(&group))
        levels--;
    assert_int_equal(levels, 0);
}

TEST(cgroups_are_found_in_each_layout)
{
    const char *unified = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";
    const char *hybrid = "1 2 0:3 / /c/unified rw - cgroup2 cgroup2 rw\n"
                         "1 2 0:4 / /c/cpu rw - cgroup cgroup rw,cpu\n"
                         "1 2 0:5 /docker/ab /c/m\\040m rw - cgroup cgroup rw,memory\n";
    assert_group("0::/pods/a:b\n", unified, "/sys/fs/cgroup/pods/a:b", 2);
    assert_group("0::/\n", unified, "/sys/fs/cgroup", 0);
    assert_group("0::/../other\n", unified, NULL, 0);
    const char *in_pod = "1 2 0:3 / /own ro - cgroup2 cgroup2 rw\n"
                         "1 2 0:3 /../../.. /host ro - cgroup2 cgroup2 rw\n";
    assert_group("0::/\n", in_pod, "/own", 0);
    assert_group("0::/../../pod1/c\n", in_pod, "/host/*/pod1/c", 3);
    assert_group("0::/../../../system\n", in_pod, "/host/system", 1);
    assert_group("0::/../../../../other\n", in_pod, NULL, 0);
    assert_group("4:memory:/docker/ab/job\n0::/x\n", hybrid, "/c/m m/job", 1);
    assert_group("4:memory:/docker/abc\n0::/x\n", hybrid, NULL, 0);
}

static void write_setting(const struct cgroup *group, const char *name, const char *text)
{
    SCOPED(fd) int folder = open(group->folder, O_PATH);
    SCOPED(fd) int fd = openat(folder, name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(text ? dprintf(fd, "%s", text) < 0 : unlinkat(folder, name, 0), 0);
}

TEST(headroom_counts_cache_as_available_and_heeds_the_throttle)
{
    struct cgroup group = {.folder = "/tmp/gputap-cgroup-XXXXXX"};
    assert_non_null(mkdtemp(group.folder));
    const char *files[][2] = {{"memory.max", "max\n"},
                              {"memory.high", "max\n"},
                              {"memory.current", "900\n"},
                              {"memory.stat", "file 700\ninactive_file 200\nactive_file 100\n"}};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_setting(&group, files[i][0], files[i][1]);
    assert_int_equal(headroom_of_group(&group), INT64_MAX);
    write_setting(&group, "memory.max", "1000\n");
    assert_int_equal(headroom_of_group(&group), 400);
    write_setting(&group, "memory.high", "500\n");
    assert_int_equal(headroom_of_group(&group), 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        write_setting(&group, files[i][0], NULL);
    rmdir(group.folder);
}

static void assert_denial(struct privileges privileges, const char *cause, const char *remedy)
{
    SCOPED(error)
    struct error *error = access_explain_denial(7, "Uid:\t5\t5\t5\nGid:\t0\t0\t0\n", &privileges);
    if (!strstr(error->message, cause) || !strstr(error->message, remedy))
        fail_msg("%s", error->message);
}

// Yama is a setting of the whole host, which a test may not change.
TEST(denials_name_yama_only_where_it_is_the_cause)
{
    uint64_t all = 1 << CAP_SYS_PTRACE | 1 << CAP_DAC_OVERRIDE;
    assert_denial((struct privileges){.uid = 5, .yama_scope = 1}, "scope is 1", "sudo");
    assert_denial((struct privileges){.uid = 5, .yama_scope = 2}, "scope is 2", "sysctl");
    assert_denial((struct privileges){.capabilities = all, .yama_scope = 3}, "is 3", "reboot");
    assert_denial((struct privileges){.uid = 6, .yama_scope = 1}, "belongs to user 5", "sudo");
    assert_denial((struct privileges){.yama_scope = 1}, "lacks CAP_SYS_PTRACE", "--cap-add");
    assert_denial((struct privileges){.capabilities = all, .yama_scope = 2}, "AppArmor", "host");
}

TEST(symbols_and_errno_are_found_where_the_loader_has_them)
{
    SCOPED(runtime) struct runtime *runtime = NULL;
    assert_ok(runtime_open(getpid(), O_RDONLY, &runtime));
    void *libc = dlopen("libc.so.6", RTLD_NOW | RTLD_NOLOAD);
    // The last two have older versions beside the default.
    const char *names[] = {"syscall", "fork", "no_such_symbol", "realpath", "glob"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(module_symbol(&runtime->libc, names[i]).address, dlsym(libc, names[i]));
    assert_ptr_equal((char *)__builtin_thread_pointer() + runtime->errno_offset, &errno);
    assert_false(runtime_loader_busy(runtime));

    struct module by_old_table = runtime->vdso;
    by_old_table.gnu_hash = 0;
    const char *clock =
        ARCH_MACHINE == EM_X86_64 ? "__vdso_clock_gettime" : "__kernel_clock_gettime";
    assert_int_not_equal(module_symbol(&runtime->vdso, clock).address, 0);
    if (by_old_table.sysv_hash)
        assert_int_equal(module_symbol(&by_old_table, clock).address,
                         module_symbol(&runtime->vdso, clock).address);
}

static int make_memfd(const char *name, size_t size, int seals)
{
    int fd = memfd_create(name, MFD_ALLOW_SEALING);
    assert_int_equal(ftruncate(fd, size), 0);
    assert_int_equal(fcntl(fd, F_ADD_SEALS, seals), 0);
    return fd;
}

TEST(only_a_sealed_memfd_of_the_right_name_and_size_is_the_probes)
{
    int sealed = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL, found;
    size_t size = sizeof(struct wire_shared);
    make_memfd(WIRE_MEMFD_NAME "0", size, sealed);
    make_memfd(WIRE_MEMFD_NAME, size - 1, sealed);
    make_memfd(WIRE_MEMFD_NAME, size, F_SEAL_GROW | F_SEAL_SEAL);
    assert_ok(probe_memory_open(getpid(), &found));
    assert_int_equal(found, -1);

    int first = make_memfd(WIRE_MEMFD_NAME, size, sealed);
    make_memfd(WIRE_MEMFD_NAME, size, sealed);
    assert_ok(probe_memory_open(getpid(), &found));
    assert_false(probe_memory_is_locked(found, WIRE_LOCK_RECORDER));
    assert_int_equal(fcntl(first, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    assert_true(probe_memory_is_locked(found, WIRE_LOCK_RECORDER));
}

TEST(threads_keep_their_ids_in_our_namespace)
{
    assert_int_equal(target_thread_id(getpid(), gettid()), gettid());
    assert_int_equal(target_thread_id(getpid(), getppid()), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_match_whole_keys_at_line_starts),
        cmocka_unit_test(commands_go_by_program_script_module_and_title),
        cmocka_unit_test(ranks_come_from_the_first_variable_that_holds_one),
        cmocka_unit_test(cgroups_are_found_in_each_layout),
        cmocka_unit_test(headroom_counts_cache_as_available_and_heeds_the_throttle),
        cmocka_unit_test(denials_name_yama_only_where_it_is_the_cause),
        cmocka_unit_test(symbols_and_errno_are_found_where_the_loader_has_them),
        cmocka_unit_test(only_a_sealed_memfd_of_the_right_name_and_size_is_the_probes),
        cmocka_unit_test(threads_keep_their_ids_in_our_namespace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
