#include "base/file.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"

bool file_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (written < 0)
            return false;
        done += written;
    }
    return true;
}

bool file_copy(int from, int to)
{
    char block[1 << 16];
    for (off_t done = 0;;) {
        ssize_t got = pread(from, block, sizeof(block), done);
        if (got <= 0)
            return got == 0;
        if (!file_write(to, block, got))
            return false;
        done += got;
    }
}

bool file_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool file_make_parents(const char *path, bool (*made)(const char *folder))
{
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        SCOPED(memory) char *folder = strndup(path, slash - path);
        if (!folder || (mkdir(folder, S_IRWXU) == 0 ? made && !made(folder) : errno != EEXIST))
            return false;
    }
    return true;
}

void file_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}
