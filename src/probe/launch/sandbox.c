#include "probe/launch/sandbox.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wire/launch.h"

static long field(const char *status, const char *name, long fallback)
{
    const char *found = strstr(status, name);
    return found ? strtol(found + strlen(name), NULL, 10) : fallback;
}

// With only the calls that the loader has just made.
static long count_filters(void)
{
    char status[8192];
    int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t length = read(fd, status, sizeof(status) - 1);
    close(fd);
    status[length > 0 ? length : 0] = '\0';
    return field(status, "\nSeccomp_filters:", field(status, "\nSeccomp:", 0) != 0);
}

bool sandbox_exists(void)
{
    return count_filters();
}

bool sandbox_is_own(void)
{
    static long inherited = -1;
    static bool is_ignored;
    if (inherited < 0) {
        inherited = strtol(getenv(WIRE_FILTERS_VARIABLE) ?: "0", NULL, 10);
        is_ignored = getenv("GPUTAP_IGNORE_SECCOMP");
    }
    return !is_ignored && count_filters() > inherited;
}
