#include "diagnose/jobs/census.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/errand.h"
#include "base/proc.h"
#include "base/words.h"
#include "process/access.h"
#include "process/maps.h"

#define PATIENCE (200 * MILLISECOND)
#define REREAD_INTERVAL (120 * SECOND)
#define PYTHON_REREAD_INTERVAL (15 * SECOND) // it may import torch at any time
#define ERRANDS_AT_ONCE 64
#define MAX_FILES 4096 // a GPU is opened early, and a proxy may have a million sockets
#define POD_FOLDERS "/var/log/pods"

// In STAT_FLAGS.
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000

static bool is_gpu_device(const char *path)
{
    return strcmp(path, "/dev/kfd") == 0 || fnmatch("/dev/nvidia[0-9]*", path, 0) == 0;
}

static bool has_gpu_open(pid_t pid)
{
    char path[64], target[64];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    const struct dirent *entry;
    for (int i = 0; !found && i < MAX_FILES && (entry = readdir(folder)); i++) {
        ssize_t size = readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1);
        target[MAX(size, 0)] = '\0';
        found = is_gpu_device(target);
    }
    closedir(folder);
    return found;
}

struct inquiry {
    pid_t pid;
    bool looks_at_files;
    struct particulars found;
};

static void inquire(void *context)
{
    struct inquiry *inquiry = context;
    struct particulars *found = &inquiry->found;
    pid_t pid = inquiry->pid;
    SCOPED(memory) char *groups = proc_read(NULL, "/proc/%d/cgroup", pid);
    struct pod_cgroup group;
    found->is_in_pod = pod_cgroup_parse(groups ?: "", &group) || strstr(groups ?: "", "kubepods");
    memcpy(found->pod_uid, group.uid, sizeof(found->pod_uid));
    found->command.bytes = proc_read(&found->command.size, "/proc/%d/cmdline", pid);
    found->environment.bytes = proc_read(&found->environment.size, "/proc/%d/environ", pid);
    found->is_denied = !found->environment.bytes && (errno == EACCES || errno == EPERM);
    SCOPED(maps) struct maps maps = {0};
    if (!maps_read(pid, &maps)) {
        const char *title = found->command.bytes ?: "";
        found->runs_python = starts_with(basename(title), "python") || strstr(title, "::");
        return;
    }
    found->runs_python = maps_python(&maps);
    found->has_torch = maps_named(&maps, "libc10.so");
    VECTOR_EACH (mapping, &maps.mappings)
        found->has_gpu |= starts_with(mapping->path, "/dev/") && is_gpu_device(mapping->path);
    found->has_gpu = found->has_gpu || (inquiry->looks_at_files && has_gpu_open(pid));
}

static void free_particulars(const struct particulars *particulars)
{
    free(particulars->command.bytes);
    free(particulars->environment.bytes);
}

static void discard_inquiry(void *inquiry)
{
    free_particulars(&((struct inquiry *)inquiry)->found);
    free(inquiry);
}

static void read_particulars(struct resident *residents, size_t count, bool looks_at_files)
{
    struct inquiry *inquiries[ERRANDS_AT_ONCE] = {0};
    struct errand *errands[ERRANDS_AT_ONCE] = {0};
    for (size_t i = 0; i < count; i++) {
        if (residents[i].has_ended || residents[i].is_carried_over ||
            !(inquiries[i] = malloc(sizeof(struct inquiry))))
            continue;
        *inquiries[i] = (struct inquiry){.pid = residents[i].pid, .looks_at_files = looks_at_files};
        errands[i] = errand_start(inquire, inquiries[i]);
    }
    int64_t deadline = clock_now() + PATIENCE;
    for (size_t i = 0; i < count; i++) {
        struct resident *resident = &residents[i];
        if (resident->is_carried_over)
            continue;
        if (inquiries[i] && !errands[i]) // the others' threads have ended by now
            errands[i] = errand_start(inquire, inquiries[i]);
        if (errands[i] && !errand_finish_unless_stuck(errands[i], deadline)) {
            errand_abandon(errands[i], discard_inquiry);
            resident->is_locked = true;
            continue;
        }
        resident->is_locked = !errands[i] && !resident->has_ended;
        if (inquiries[i])
            resident->particulars = inquiries[i]->found;
        free(inquiries[i]);
    }
}

bool resident_read_status(pid_t pid, struct resident *out)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    SCOPED(memory) char *stat = proc_read(NULL, "/proc/%d/stat", pid);
    if (!status || proc_stat_field(stat, STAT_FLAGS) & PF_KTHREAD)
        return false;
    int wait_status = proc_stat_field(stat, STAT_EXIT_CODE);
    bool may_see_status = geteuid() == 0 || proc_number(status, "Uid", -1) == geteuid();
    *out = (struct resident){
        .pid = pid,
        .container_pid = proc_inner_id(status),
        .parent_pid = proc_number(status, "PPid", 0),
        .start_tick = proc_stat_field(stat, STAT_START_TICK),
        .is_forked = proc_stat_field(stat, STAT_FLAGS) & PF_FORKNOEXEC,
        // A main thread may end alone, but then without a status.
        .has_ended = !proc_field(status, "VmSize") &&
                     (wait_status || proc_number(status, "Threads", 1) <= 1),
        .wait_status = wait_status || may_see_status ? wait_status : UNKNOWN,
    };
    return proc_name(status, out->name, sizeof(out->name));
}

struct resident *census_find(const struct census *census, pid_t pid)
{
    size_t count = vector_count_up_to(&census->by_pid, pid, pid);
    return count && census->by_pid.items[count - 1].pid == pid ? &census->by_pid.items[count - 1]
                                                               : NULL;
}

static void list_family(struct resident *resident, resident_list *list)
{
    list->items[list->count++] = resident;
    for (struct resident *child = resident->first_child; child; child = child->next_sibling)
        list_family(child, list);
}

static void link_families(struct census *census)
{
    for (size_t i = census->by_pid.count; i-- > 0;) {
        struct resident *child = &census->by_pid.items[i];
        struct resident *parent = census_find(census, child->parent_pid), *above = parent;
        while (above && above != child) // a PID may be reused while we read
            above = above->parent;
        if (!parent || above)
            continue;
        child->parent = parent;
        child->next_sibling = parent->first_child;
        parent->first_child = child;
    }
    for (struct resident *own = census_find(census, getpid()); own; own = own->parent)
        own->is_ours = true;
    VECTOR_EACH (resident, &census->by_pid)
        if (!resident->parent)
            list_family(resident, &census->parents_first);
}

// The kubelet's word comes first: a pod on the host's network has the node's HOSTNAME.
static char *pod_of(const struct resident *resident, DIR *pod_folders, bool may_guess)
{
    const struct particulars *own = &resident->particulars;
    const struct resident *parent = resident->parent;
    bool has_uid = *own->pod_uid;
    if (has_uid && parent && parent->pod && strcmp(parent->particulars.pod_uid, own->pod_uid) == 0)
        return strdup(parent->pod);
    if (has_uid && pod_folders) {
        rewinddir(pod_folders);
        for (const struct dirent *entry; (entry = readdir(pod_folders));) {
            char *name = pod_name_in(entry->d_name, own->pod_uid);
            if (name)
                return name;
        }
    }
    if (!may_guess)
        return NULL;
    if ((own->is_in_pod || resident->placement.is_in_kubernetes) && resident->placement.host_name)
        return strdup(resident->placement.host_name);
    // Setting a title overwrites the environment.
    return !has_uid && parent && parent->pod ? strdup(parent->pod) : NULL;
}

/** A process is read again each time it has become half as old again, or changes its name. */
static void carry_over(struct census *earlier, struct resident *resident)
{
    struct resident *known = census_find(earlier, resident->pid);
    int64_t now = clock_now();
    if (known && (known->start_tick != resident->start_tick || known->has_ended ||
                  strcmp(known->name, resident->name) != 0))
        known = NULL;
    resident->first_seen = known ? known->first_seen : now;
    resident->last_read = now;
    if (!known || resident->has_ended)
        return;
    int64_t wait = (known->last_read - known->first_seen) / 2;
    // Each reading of a locked one may leave a thread waiting, so for those there is no limit.
    if (!known->is_locked)
        wait = MIN(wait, known->particulars.runs_python && !resident_computes(known)
                             ? PYTHON_REREAD_INTERVAL
                             : REREAD_INTERVAL);
    if (now - known->last_read >= wait)
        return;
    resident->is_carried_over = true;
    resident->last_read = known->last_read;
    resident->is_locked = known->is_locked;
    resident->particulars = known->particulars;
    known->particulars = (struct particulars){0};
}

struct error *census_take(bool finds_gpu_users, struct census *census)
{
    return census_retake(&(struct census){0}, finds_gpu_users, census);
}

struct error *census_retake(struct census *earlier, bool finds_gpu_users, struct census *census)
{
    SCOPED(vector) pid_list pids = {0};
    struct error *error = access_check_proc();
    if (error)
        return error;
    if (!proc_list(&pids, "/proc"))
        return error_os(errno, "cannot list /proc");
    if (!vector_reserve(&census->by_pid, pids.count) ||
        !vector_reserve(&census->parents_first, pids.count))
        return error_no_memory();
    VECTOR_EACH (pid, &pids)
        census->by_pid.count +=
            resident_read_status(*pid, &census->by_pid.items[census->by_pid.count]);
    VECTOR_EACH (resident, &census->by_pid)
        carry_over(earlier, resident);
    for (size_t i = 0; i < census->by_pid.count; i += ERRANDS_AT_ONCE)
        read_particulars(&census->by_pid.items[i], MIN(census->by_pid.count - i, ERRANDS_AT_ONCE),
                         finds_gpu_users);
    link_families(census);
    const char *told_folders = getenv(POD_FOLDER_VARIABLE);
    DIR *pod_folders = opendir(told_folders ?: POD_FOLDERS);
    VECTOR_EACH (entry, &census->parents_first) {
        struct resident *resident = *entry;
        resident->placement = placement_of(resident->particulars.environment);
        resident->pod = pod_of(resident, pod_folders, !told_folders);
        if (resident->is_locked) // torch names its threads pt_...
            resident->particulars.runs_python =
                STARTS_WITH(resident->name, "python", "pt_") || strstr(resident->name, "::");
    }
    if (pod_folders)
        closedir(pod_folders);
    return NULL;
}

void scoped_census(struct census *census)
{
    VECTOR_EACH (resident, &census->by_pid) {
        free_particulars(&resident->particulars);
        free(resident->pod);
    }
    vector_free(&census->by_pid);
    vector_free(&census->parents_first);
}
