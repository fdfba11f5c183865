#include "base/file.h"

#include <errno.h>
#include <unistd.h>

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
