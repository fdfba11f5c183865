#include "probe/launch/memfd.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/launch/sandbox.h"
#include "probe/launch/supervisor.h"
#include "probe/probe.h"

// Programs count on the lowest free descriptor, and scripts on round numbers. Beyond 1024 the
// kernel's table, which each fork copies, would double.
#define DESCRIPTOR_CEILING 1024
// Every table has this many. To grow one that threads share, the kernel waits out an RCU grace
// period, which would hold a running job's thread for 10 ms or more.
#define SMALLEST_TABLE 64
#define DESCRIPTOR_ROOM 13

struct wire_shared *probe_shared;

static int shared_fd = -1;
static struct stat identity;

static int move_out_of_the_way(int fd)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return fd;
    rlim_t ceiling = supervisor_is_known() ? DESCRIPTOR_CEILING : SMALLEST_TABLE;
    int lowest = (int)(limit.rlim_cur < ceiling ? limit.rlim_cur : ceiling) - DESCRIPTOR_ROOM;
    int moved = lowest > fd ? fcntl(fd, F_DUPFD_CLOEXEC, lowest) : -1;
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

// Growing a file past the limit raises SIGXFSZ.
static bool fits_file_size_limit(void)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= sizeof(*probe_shared);
}

int memfd_begin(void)
{
    // Otherwise a seccomp filter may allow no more than process/system_calls.c lists.
    bool may_call_any = supervisor_is_known() || !sandbox_exists();
    if (may_call_any && !fits_file_size_limit())
        return -1;
    int fd = syscall(SYS_memfd_create, WIRE_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -1;
    if (may_call_any)
        fd = move_out_of_the_way(fd);
    void *memory = MAP_FAILED;
    // The seals let the recorder map it with no fear of SIGBUS.
    if (ftruncate(fd, sizeof(*probe_shared)) == 0 && fstat(fd, &identity) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        memory = mmap(probe_shared, sizeof(*probe_shared), PROT_READ | PROT_WRITE,
                      MAP_SHARED | (probe_shared ? MAP_FIXED : 0), fd, 0);
    if (memory == MAP_FAILED) {
        close(fd);
        return -1;
    }
    if (may_call_any)
        fcntl(fd, F_OFD_SETLK,
              &(struct flock){.l_type = F_WRLCK, .l_start = WIRE_LOCK_PROBE, .l_len = 1});
    probe_shared = memory;
    return shared_fd = fd;
}

// The job may have closed the descriptor, and used its number again.
static bool is_still_open(void)
{
    struct stat status;
    return fstat(shared_fd, &status) == 0 && status.st_ino == identity.st_ino &&
           status.st_dev == identity.st_dev;
}

void memfd_disown(void)
{
    (void)!mmap(probe_shared, sizeof(*probe_shared), PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (is_still_open())
        close(shared_fd);
    shared_fd = -1;
}

static bool all_blocks_are_read(void)
{
    for (unsigned word = 0; word < WIRE_BLOCK_COUNT / 64; word++)
        if (probe_shared->claimed[word])
            return false;
    return true;
}

// The pages stay while a recorder holds the lock: a stopped one may yet come back to read them.
bool memfd_release_pages(void)
{
    struct flock lock = {.l_type = F_WRLCK, .l_len = WIRE_LOCK_BURSTS + 1};
    bool needed = is_still_open()
                      ? fcntl(shared_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK
                      : !all_blocks_are_read();
    if (!needed)
        wire_release_pages(probe_shared);
    return !needed;
}
