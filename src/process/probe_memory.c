#include "process/probe_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/proc.h"
#include "process/access.h"
#include "process/maps.h"
#include "process/memory.h"

#define LINK_OF(name) "/memfd:" name " (deleted)"
#define MAX_ANCESTORS 64
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/** 0 if the descriptor has the name, else an errno. */
static int check_name(pid_t pid, int number, const char *expected)
{
    char link[64];
    if (!proc_link(link, sizeof(link), "/proc/%d/fd/%d", pid, number))
        return errno;
    return strcmp(link, expected) == 0 ? 0 : ENOENT;
}

static int open_memfd(pid_t pid, int number, const char *link)
{
    // The job can swap the descriptor at any time, and opening a device or a pipe has effects. So
    // the file is first pinned without being opened, and checked through our own descriptor.
    SCOPED(fd) int pinned = proc_open(O_PATH, "/proc/%d/fd/%d", pid, number);
    struct stat status;
    struct statfs system;
    if (pinned < 0 || check_name(getpid(), pinned, link) != 0 || fstatfs(pinned, &system) != 0 ||
        system.f_type != TMPFS_MAGIC || fstat(pinned, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    return proc_open(O_RDWR | O_NONBLOCK, "/proc/self/fd/%d", pinned);
}

int probe_memory_open_output(pid_t pid, int number)
{
    return open_memfd(pid, number, LINK_OF(WIRE_ENGINE_MEMFD_NAME));
}

static int open_if_genuine(pid_t pid, int number)
{
    SCOPED(fd) int fd = open_memfd(pid, number, LINK_OF(WIRE_MEMFD_NAME));
    struct stat status;
    int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
    // Only now can the size no longer change.
    if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &status) != 0 ||
        status.st_size != sizeof(struct wire_shared))
        return -1;
    return take_fd(&fd);
}

static uint64_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

/** An inode of 0 admits any. Returns 0, or the errno for which the process cannot be looked at. */
static int open_among_descriptors(pid_t pid, uint64_t inode, int *fd)
{
    SCOPED(vector) pid_list numbers = {0};
    if (!proc_list(&numbers, "/proc/%d/fd", pid))
        return errno;
    *fd = -1;
    VECTOR_EACH (number, &numbers) {
        int failure = check_name(pid, *number, LINK_OF(WIRE_MEMFD_NAME));
        if (failure == EACCES || failure == EPERM)
            return failure;
        SCOPED(fd) int found = failure ? -1 : open_if_genuine(pid, *number);
        if (found >= 0 && (!inode || inode_of(found) == inode)) {
            *fd = take_fd(&found);
            break;
        }
    }
    return 0;
}

struct error *probe_memory_open(pid_t pid, int *fd)
{
    int failure = open_among_descriptors(pid, 0, fd);
    return failure ? access_explain(pid, failure) : NULL;
}

static pid_t parent_of(pid_t pid)
{
    SCOPED(memory) char *status = proc_read(NULL, "/proc/%d/status", pid);
    return proc_number(status, "PPid", 0);
}

struct error *probe_memory_find(pid_t pid, int *fd)
{
    struct error *error = probe_memory_open(pid, fd);
    SCOPED(maps) struct maps maps = {0};
    if (error || *fd >= 0 || !maps_read(pid, &maps))
        return error;
    const struct mapping *mapping = maps_named(&maps, "memfd:" WIRE_MEMFD_NAME " ");
    for (int depth = 0; mapping && mapping->inode && *fd < 0 && depth < MAX_ANCESTORS; depth++)
        if ((pid = parent_of(pid)) > 0)
            open_among_descriptors(pid, mapping->inode, fd);
    return NULL;
}

int probe_memory_reopen(int fd)
{
    return open_if_genuine(getpid(), fd);
}

bool probe_memory_is_in_use(pid_t pid, int fd)
{
    // The lock may outlive the process, in a child that was cloned behind libc's back.
    if (probe_memory_is_locked(fd, WIRE_LOCK_PROBE))
        return kill(pid, 0) == 0 || errno != ESRCH;
    SCOPED(fd) int current = -1;
    open_among_descriptors(pid, inode_of(fd), &current);
    return current >= 0;
}

bool probe_is_running(pid_t pid)
{
    SCOPED(fd) int fd = -1;
    error_free(probe_memory_open(pid, &fd));
    uint32_t version;
    return memory_read(fd, offsetof(struct wire_shared, reply.version), &version,
                       sizeof(version)) &&
           version == WIRE_VERSION;
}

bool probe_memory_is_locked(int fd, enum wire_lock which)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = which, .l_len = 1};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}
