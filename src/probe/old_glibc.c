#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void), void *owner);

// As in libc_nonshared.a, whose reference is not weak. The probe is never unloaded.
int pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void))
{
    return __register_atfork(before, parent, child, NULL);
}

// glibc exports these only since 2.33. Its struct stat is the kernel's on both processors.
int stat(const char *restrict path, struct stat *restrict status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int fstat(int fd, struct stat *status)
{
    return syscall(SYS_fstat, fd, status);
}
