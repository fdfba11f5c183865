#include "probe/osrt/waits.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probe/dynamic.h"
#include "probe/python/python.h"

// Looking at a descriptor takes a system call, which is too much for the briefest calls.
#define LEAST_LOOKED_INTO 10000

enum subject {
    SUBJECT_NONE,
    SUBJECT_ADDRESS, // of a mutex or a condition
    SUBJECT_FD,
    SUBJECT_STREAM,
    SUBJECT_POLLED, // an array of struct pollfd, followed by its length
    SUBJECT_COUNT,  // of descriptors
    SUBJECT_FCNTL,  // its command
};

#define DESCRIBE(name, wait, subject, argument) {WIRE_WAIT_##wait, SUBJECT_##subject},
static const struct {
    uint8_t wait, subject;
} functions[] = {WIRE_OS_FUNCTIONS(DESCRIBE, DESCRIBE)};

// The only pthread mutexes and conditions in CPython's _PyRuntime are the GIL's.
static _Atomic uintptr_t runtime_start, runtime_size;

static int find_runtime(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct dynamic dynamic = dynamic_of(library);
    const Elf64_Sym *symbol = dynamic_find(&dynamic, "_PyRuntime");
    if (symbol) {
        runtime_start = dynamic.base + symbol->st_value;
        runtime_size = symbol->st_size;
    }
    return symbol != NULL;
}

void waits_tend(void)
{
    static bool has_looked;
    if (has_looked || !python_is_found())
        return;
    has_looked = true;
    probe_block_fork();
    dl_iterate_phdr(find_runtime, NULL);
    probe_allow_fork();
}

// Not fstat: that makes NFS write out what it holds, and asks the server.
static enum wire_wait wait_on(int fd, enum wire_wait otherwise)
{
    struct statx status;
    if (fd < 0 ||
        syscall(SYS_statx, fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE, &status) != 0)
        return otherwise;
    switch (status.stx_mode & S_IFMT) {
    case S_IFREG:
    case S_IFDIR:
    case S_IFBLK:
        return WIRE_WAIT_DISK;
    case S_IFSOCK:
        return WIRE_WAIT_NETWORK;
    case S_IFIFO:
        return WIRE_WAIT_PIPE;
    case S_IFCHR:
        return WIRE_WAIT_DEVICE;
    default:
        return otherwise;
    }
}

static int fd_at(uintptr_t address)
{
    int fd;
    return peek_copy(&fd, address, sizeof(fd)) ? fd : -1;
}

enum wire_wait wait_of(const struct os_call *call, int64_t duration)
{
    enum wire_wait wait = functions[call->function].wait;
    uintptr_t subject = call->subject;
    bool is_long = duration >= LEAST_LOOKED_INTO;
    switch (functions[call->function].subject) {
    case SUBJECT_ADDRESS:
        return subject - runtime_start < runtime_size ? WIRE_WAIT_GIL : wait;
    case SUBJECT_FD:
        return is_long ? wait_on((int)subject, wait) : wait;
    case SUBJECT_STREAM:
        return is_long ? wait_on(fd_at(subject + offsetof(FILE, _fileno)), wait) : wait;
    case SUBJECT_POLLED:
        if (!call->second_argument)
            return WIRE_WAIT_SLEEP;
        return is_long && call->second_argument == 1
                   ? wait_on(fd_at(subject + offsetof(struct pollfd, fd)), wait)
                   : wait;
    case SUBJECT_COUNT:
        return (int)subject ? wait : WIRE_WAIT_SLEEP;
    case SUBJECT_FCNTL:
        return (int)subject == F_SETLKW || (int)subject == F_OFD_SETLKW ? WIRE_WAIT_LOCK : wait;
    default:
        return wait;
    }
}
