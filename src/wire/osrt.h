// Records of libc's calls that may block.
#pragma once

#include "wire/native.h"
#include "wire/record.h"

// Each is a wire_os_call; id: its thread; detail: enum wire_os_function.
enum {
    WIRE_OSRT_RETURNED = WIRE_OSRT_FIRST,
    WIRE_OSRT_BLOCKED, // has not returned by `end`; comes in any order with the record that ends it
    WIRE_OSRT_BEGIN,   // no call: they are being recorded from `start` on
};

enum wire_os_flag {
    WIRE_OS_BEGAN_EARLIER = 1,
    WIRE_OS_END_UNSEEN = 2, // it was cancelled or jumped out of, or outlasted the capture
    WIRE_OS_NESTED = 4,     // within another, as in a signal handler
};

/** What a call waits for. */
enum wire_wait {
    WIRE_WAIT_OTHER,
    WIRE_WAIT_LOCK,
    WIRE_WAIT_CONDITION,
    WIRE_WAIT_GIL,
    WIRE_WAIT_BARRIER,
    WIRE_WAIT_THREAD,
    WIRE_WAIT_CHILD,
    WIRE_WAIT_SLEEP,
    WIRE_WAIT_SIGNAL,
    WIRE_WAIT_DISK,
    WIRE_WAIT_NETWORK,
    WIRE_WAIT_PIPE,
    WIRE_WAIT_DEVICE,
    WIRE_WAIT_POLL,
    WIRE_WAIT_MEMORY,
    WIRE_WAIT_FUTEX,
    WIRE_WAIT_IO,
    WIRE_WAIT_COUNT,
};

struct wire_os_call {
    struct wire_record head;
    int64_t start, end;
    struct wire_stack stack;
    uint32_t wait, flags;
};

// X(symbol, what it waits for, what may say more, in which argument). TRY is as X, for a lock that
// is first tried without waiting. Every argument and result must be an integer or a pointer.
// clang-format off
#define WIRE_OS_FUNCTIONS(X, TRY)                                                                 \
    TRY(pthread_mutex_lock, LOCK, ADDRESS, 0)      TRY(pthread_mutex_timedlock, LOCK, NONE, 0)   \
    TRY(pthread_mutex_clocklock, LOCK, NONE, 0)                                                   \
    TRY(pthread_rwlock_rdlock, LOCK, NONE, 0)      TRY(pthread_rwlock_wrlock, LOCK, NONE, 0)     \
    X(pthread_rwlock_timedrdlock, LOCK, NONE, 0)    X(pthread_rwlock_timedwrlock, LOCK, NONE, 0)   \
    X(pthread_rwlock_clockrdlock, LOCK, NONE, 0)    X(pthread_rwlock_clockwrlock, LOCK, NONE, 0)   \
    X(pthread_cond_wait, CONDITION, ADDRESS, 0)     X(pthread_cond_timedwait, CONDITION, ADDRESS, 0) \
    X(pthread_cond_clockwait, CONDITION, NONE, 0)   X(pthread_barrier_wait, BARRIER, NONE, 0)      \
    X(pthread_join, THREAD, NONE, 0)                X(pthread_timedjoin_np, THREAD, NONE, 0)       \
    X(mtx_lock, LOCK, NONE, 0)                      X(cnd_wait, CONDITION, NONE, 0)                \
    X(cnd_timedwait, CONDITION, NONE, 0)            X(thrd_join, THREAD, NONE, 0)                  \
    X(sem_wait, LOCK, NONE, 0)                      X(sem_timedwait, LOCK, NONE, 0)                \
    X(sem_clockwait, LOCK, NONE, 0)                 X(semop, LOCK, NONE, 0)                        \
    X(semtimedop, LOCK, NONE, 0)                    X(flock, LOCK, NONE, 0)                        \
    X(lockf, LOCK, NONE, 0)                         X(lockf64, LOCK, NONE, 0)                      \
    X(fcntl, IO, FCNTL, 1)                          X(fcntl64, IO, FCNTL, 1)                       \
    X(sleep, SLEEP, NONE, 0)                        X(usleep, SLEEP, NONE, 0)                      \
    X(nanosleep, SLEEP, NONE, 0)                    X(clock_nanosleep, SLEEP, NONE, 0)             \
    X(thrd_sleep, SLEEP, NONE, 0)                   X(pause, SIGNAL, NONE, 0)                      \
    X(sigsuspend, SIGNAL, NONE, 0)                  X(sigwait, SIGNAL, NONE, 0)                    \
    X(sigwaitinfo, SIGNAL, NONE, 0)                 X(sigtimedwait, SIGNAL, NONE, 0)               \
    X(wait, CHILD, NONE, 0)                         X(waitpid, CHILD, NONE, 0)                     \
    X(waitid, CHILD, NONE, 0)                       X(wait3, CHILD, NONE, 0)                       \
    X(wait4, CHILD, NONE, 0)                        X(system, CHILD, NONE, 0)                      \
    X(pclose, CHILD, NONE, 0)                                                                      \
    X(poll, POLL, POLLED, 0)                        X(__poll_chk, POLL, POLLED, 0)                 \
    X(ppoll, POLL, POLLED, 0)                       X(__ppoll_chk, POLL, POLLED, 0)                \
    X(select, POLL, COUNT, 0)                       X(pselect, POLL, COUNT, 0)                     \
    X(epoll_wait, POLL, NONE, 0)                    X(epoll_pwait, POLL, NONE, 0)                  \
    X(epoll_pwait2, POLL, NONE, 0)                                                                 \
    X(accept, NETWORK, NONE, 0)                     X(accept4, NETWORK, NONE, 0)                   \
    X(connect, NETWORK, NONE, 0)                    X(getaddrinfo, NETWORK, NONE, 0)               \
    X(recv, NETWORK, NONE, 0)                       X(__recv_chk, NETWORK, NONE, 0)                \
    X(recvfrom, NETWORK, NONE, 0)                   X(__recvfrom_chk, NETWORK, NONE, 0)            \
    X(recvmsg, NETWORK, NONE, 0)                    X(recvmmsg, NETWORK, NONE, 0)                  \
    X(send, NETWORK, NONE, 0)                       X(sendto, NETWORK, NONE, 0)                    \
    X(sendmsg, NETWORK, NONE, 0)                    X(sendmmsg, NETWORK, NONE, 0)                  \
    X(read, IO, FD, 0)                              X(__read_chk, IO, FD, 0)                       \
    X(readv, IO, FD, 0)                             X(pread, IO, FD, 0)                            \
    X(pread64, IO, FD, 0)                           X(__pread_chk, IO, FD, 0)                      \
    X(__pread64_chk, IO, FD, 0)                     X(preadv, IO, FD, 0)                           \
    X(preadv64, IO, FD, 0)                          X(preadv2, IO, FD, 0)                          \
    X(preadv64v2, IO, FD, 0)                        X(write, IO, FD, 0)                            \
    X(writev, IO, FD, 0)                            X(pwrite, IO, FD, 0)                           \
    X(pwrite64, IO, FD, 0)                          X(pwritev, IO, FD, 0)                          \
    X(pwritev64, IO, FD, 0)                         X(pwritev2, IO, FD, 0)                         \
    X(pwritev64v2, IO, FD, 0)                       X(sendfile, IO, FD, 0)                         \
    X(sendfile64, IO, FD, 0)                        X(splice, IO, FD, 0)                           \
    X(close, IO, NONE, 0)                           X(ioctl, DEVICE, FD, 0)                        \
    X(fread, IO, STREAM, 3)                         X(__fread_chk, IO, STREAM, 4)                  \
    X(fwrite, IO, STREAM, 3)                        X(fgets, IO, STREAM, 2)                        \
    X(__fgets_chk, IO, STREAM, 3)                   X(fputs, IO, STREAM, 1)                        \
    X(getline, IO, STREAM, 2)                       X(getdelim, IO, STREAM, 3)                     \
    X(__getdelim, IO, STREAM, 3)                    X(fflush, IO, STREAM, 0)                       \
    X(puts, IO, NONE, 0)                            X(fclose, DISK, NONE, 0)                       \
    X(fopen, DISK, NONE, 0)                         X(fopen64, DISK, NONE, 0)                      \
    X(open, DISK, NONE, 0)                          X(open64, DISK, NONE, 0)                       \
    X(__open_2, DISK, NONE, 0)                      X(__open64_2, DISK, NONE, 0)                   \
    X(openat, DISK, NONE, 0)                        X(openat64, DISK, NONE, 0)                     \
    X(__openat_2, DISK, NONE, 0)                    X(__openat64_2, DISK, NONE, 0)                 \
    X(creat, DISK, NONE, 0)                         X(creat64, DISK, NONE, 0)                      \
    X(stat, DISK, NONE, 0)                          X(stat64, DISK, NONE, 0)                       \
    X(__xstat, DISK, NONE, 0)                       X(__xstat64, DISK, NONE, 0)                    \
    X(lstat, DISK, NONE, 0)                         X(lstat64, DISK, NONE, 0)                      \
    X(__lxstat, DISK, NONE, 0)                      X(__lxstat64, DISK, NONE, 0)                   \
    X(fstatat, DISK, NONE, 0)                       X(fstatat64, DISK, NONE, 0)                    \
    X(statx, DISK, NONE, 0)                         X(access, DISK, NONE, 0)                       \
    X(opendir, DISK, NONE, 0)                       X(readdir, DISK, NONE, 0)                      \
    X(readdir64, DISK, NONE, 0)                     X(mkdir, DISK, NONE, 0)                        \
    X(rename, DISK, NONE, 0)                        X(unlink, DISK, NONE, 0)                       \
    X(ftruncate, DISK, NONE, 0)                     X(ftruncate64, DISK, NONE, 0)                  \
    X(posix_fallocate, DISK, NONE, 0)               X(posix_fallocate64, DISK, NONE, 0)            \
    X(copy_file_range, DISK, NONE, 0)               X(fsync, DISK, NONE, 0)                        \
    X(fdatasync, DISK, NONE, 0)                     X(sync, DISK, NONE, 0)                         \
    X(syncfs, DISK, NONE, 0)                        X(msync, DISK, NONE, 0)                        \
    X(mmap, MEMORY, NONE, 0)                        X(mmap64, MEMORY, NONE, 0)                     \
    X(mlock, MEMORY, NONE, 0)                       X(syscall, FUTEX, NONE, 0)
// clang-format on

#define WIRE_OS_NUMBER(name, wait, subject, argument) WIRE_OS_##name,
enum wire_os_function {
    WIRE_OS_FUNCTIONS(WIRE_OS_NUMBER, WIRE_OS_NUMBER) WIRE_OS_FUNCTION_COUNT
};
_Static_assert(WIRE_OS_FUNCTION_COUNT <= 256, "a function's number is a record's detail");
