// glibc exports these only since 2.33. Its struct stat is the kernel's on both processors.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int stat(const char *restrict path, struct stat *restrict status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0);
}

int fstat(int fd, struct stat *status)
{
    return syscall(SYS_fstat, fd, status);
}
