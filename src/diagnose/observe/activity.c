#include "diagnose/observe/activity.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/proc.h"
#include "process/cgroup.h"
#include "process/stacks/task.h"

#define MAX_GENERATIONS 64

static bool read_member(pid_t pid, struct family_member *out)
{
    SCOPED(memory) char *stat = proc_read(NULL, "/proc/%d/stat", pid);
    *out = (struct family_member){
        .parent = proc_stat_field(stat, STAT_PARENT),
        .pid = pid,
        .own_ticks =
            proc_stat_field(stat, STAT_USER_TICKS) + proc_stat_field(stat, STAT_SYSTEM_TICKS),
        .reaped_ticks = proc_stat_field(stat, STAT_REAPED_USER_TICKS) +
                        proc_stat_field(stat, STAT_REAPED_SYSTEM_TICKS),
        .birth = proc_stat_field(stat, STAT_START_TICK),
    };
    return stat && *stat;
}

static int by_parent(const void *left, const void *right)
{
    const struct family_member *a = left, *b = right;
    return COMPARE(a->parent, b->parent);
}

void families_read(families *out)
{
    SCOPED(vector) pid_list pids = {0};
    proc_list(&pids, "/proc");
    struct family_member member;
    VECTOR_EACH (pid, &pids)
        if (*pid != getpid() && read_member(*pid, &member) && !vector_push(out, member))
            break;
    vector_sort(out, by_parent);
}

static int64_t descendants_ticks(const families *host, pid_t parent, int generation)
{
    int64_t ticks = 0;
    for (size_t i = vector_count_up_to(host, parent, parent - 1);
         generation < MAX_GENERATIONS && i < host->count && host->items[i].parent == parent; i++) {
        const struct family_member *child = &host->items[i];
        ticks += child->own_ticks + child->reaped_ticks +
                 descendants_ticks(host, child->pid, generation + 1);
    }
    return ticks;
}

/** How far the process has moved through its open regular files, or grown them, since last time. */
static int64_t follow_files(struct process_activity *activity, pid_t pid)
{
    SCOPED(vector) pid_list descriptors = {0};
    SCOPED(map) struct map before = activity->file_positions;
    activity->file_positions = (struct map){0};
    proc_list(&descriptors, "/proc/%d/fd", pid);
    int64_t moved = 0;
    VECTOR_EACH (fd, &descriptors) {
        char link[64];
        snprintf(link, sizeof(link), "/proc/%d/fd/%d", pid, *fd);
        // Without asking a file server, which may be what hangs. Files in /proc have no size.
        struct statx file;
        if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO | STATX_SIZE, &file) !=
                0 ||
            !S_ISREG(file.stx_mode) || !file.stx_size)
            continue;
        SCOPED(memory) char *about = proc_read(NULL, "/proc/%d/fdinfo/%d", pid, *fd);
        uint64_t position = proc_number(about, "pos", 0);
        bool is_written = strtol(proc_field(about, "flags") ?: "", NULL, 8) & O_ACCMODE;
        // pwrite moves no position.
        uint64_t marks[] = {MIN(position, file.stx_size), is_written ? file.stx_size : 0},
                 furthest = 0;
        for (size_t i = 0; i < COUNT_OF(marks); i++) {
            uint64_t key = map_pair(2 * *fd + i, file.stx_ino);
            const uint64_t *last = map_find(&before, key);
            uint64_t step = !last || *last > marks[i] ? marks[i] : marks[i] - *last;
            if (map_put(&activity->file_positions, key, marks[i]))
                furthest = MAX(furthest, step);
        }
        moved += MIN(furthest, (uint64_t)INT64_MAX >> 20);
    }
    return moved;
}

/** The kernel counts only what reaches a device, so not tmpfs or reads from its cache. */
static void read_transfers(struct process_activity *activity, pid_t pid)
{
    SCOPED(memory) char *io = proc_read(NULL, "/proc/%d/io", pid);
    int64_t read = proc_number(io, "rchar", UNKNOWN), written = proc_number(io, "wchar", UNKNOWN);
    int64_t storage = proc_number(io, "read_bytes", 0) + proc_number(io, "write_bytes", 0);
    int64_t moved = follow_files(activity, pid);
    // Other processes move a shared file too.
    if (io)
        moved = MIN(moved, read + written - activity->read_bytes - activity->written_bytes);
    if (activity->has_begun)
        activity->file_bytes += MAX(MAX(moved, storage - activity->storage_bytes), 0);
    activity->read_bytes = read;
    activity->written_bytes = written;
    activity->storage_bytes = storage;
}

static bool has_live_thread(pid_t pid, const struct task *main)
{
    if (main->state != 'Z' && main->state != 'X')
        return true;
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    return proc_number(status, "Threads", 0) > 1;
}

void activity_read(struct process_activity *activity, pid_t pid, const families *host)
{
    struct family_member self;
    struct task main;
    if (!read_member(pid, &self) || !task_read(pid, pid, &main) || !has_live_thread(pid, &main) ||
        (activity->has_begun && self.birth != activity->birth)) {
        activity->has_ended = true;
        return;
    }
    int64_t tick = SECOND / sysconf(_SC_CLK_TCK);
    clockid_t clock;
    struct timespec used;
    bool is_exact = clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0;
    activity->cpu_time = is_exact ? nanoseconds_of(used) : self.own_ticks * tick;
    // The host was read first, so a child that has been reaped since would count twice.
    VECTOR_EACH (member, host)
        if (member->pid == pid)
            activity->children_cpu_time =
                MAX(activity->children_cpu_time,
                    (member->reaped_ticks + descendants_ticks(host, pid, 0)) * tick);
    read_transfers(activity, pid);
    activity->wakeups = main.wakeups;
    activity->letter[0] = main.state;
    activity->state = cgroup_is_frozen(pid) ? "frozen"
                      : main.state == 't'   ? "traced"
                                            : activity->letter;
    activity->birth = self.birth;
    activity->has_begun = true;
}

void activity_note(const struct process_activity *activity, struct examination *examination,
                   uint32_t process)
{
    NOTE(examination, process, "activity", arg_integer("cpu_ns", activity->cpu_time),
         arg_integer("children_cpu_ns", activity->children_cpu_time),
         arg_integer("read_bytes", activity->read_bytes),
         arg_integer("written_bytes", activity->written_bytes),
         arg_integer("file_bytes", activity->read_bytes == UNKNOWN && !activity->file_bytes
                                       ? UNKNOWN
                                       : activity->file_bytes),
         arg_integer("wakeups", activity->wakeups), arg_text("state", activity->state));
}
