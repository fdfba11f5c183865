#include "process/headroom.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/proc.h"
#include "process/cgroup.h"

#define UNLIMITED (INT64_C(1) << 60) // version 1 writes nearly 2^63 for no limit

static int64_t read_bytes(const struct cgroup *group, const char *name, int64_t absent)
{
    SCOPED(memory) char *text = proc_read(NULL, "%s/memory.%s", group->folder, name);
    return text && isdigit((unsigned char)*text) ? strtoll(text, NULL, 10) : absent;
}

int64_t headroom_of_group(const struct cgroup *group)
{
    bool old = group->version_1;
    int64_t limit = read_bytes(group, old ? "limit_in_bytes" : "max", UNLIMITED);
    int64_t throttled_at = old ? UNLIMITED : read_bytes(group, "high", UNLIMITED);
    limit = MIN(limit, throttled_at);
    if (limit >= UNLIMITED)
        return INT64_MAX;
    // A job that reads its data set fills the group with cache, which the kernel drops on demand.
    SCOPED(memory) char *stat = proc_read(NULL, "%s/memory.stat", group->folder);
    int64_t cache = proc_number(stat, old ? "total_inactive_file" : "inactive_file", 0) +
                    proc_number(stat, old ? "total_active_file" : "active_file", 0);
    int64_t used = read_bytes(group, old ? "usage_in_bytes" : "current", 0) - cache;
    return limit - MIN(MAX(used, 0), limit);
}

/** *tightest is the group that leaves the least; its folder is empty if that is the host. */
static int64_t measure(pid_t pid, struct cgroup *tightest)
{
    SCOPED(memory) char *host = proc_read(NULL, "/proc/meminfo");
    int64_t least = proc_number(host, "MemAvailable", UNLIMITED >> 10) << 10;
    tightest->folder[0] = '\0';
    struct cgroup group;
    for (bool more = cgroup_find(pid, "memory", &group); more; more = cgroup_ascend(&group)) {
        int64_t available = headroom_of_group(&group);
        if (available < least) {
            least = available;
            *tightest = group;
        }
    }
    return least;
}

int64_t headroom_available(pid_t pid)
{
    struct cgroup tightest;
    return measure(pid, &tightest);
}

struct error *headroom_check(pid_t pid)
{
    struct cgroup tightest;
    int64_t available = measure(pid, &tightest);
    if (available >= HEADROOM_MINIMUM)
        return NULL;
    bool host = !tightest.folder[0];
    return error_new(
        ERROR_FAILED,
        "only %" PRId64 " MB of memory is available %s%s, and a capture needs %" PRId64 " MB; %s",
        available >> 20, host ? "on this host" : "in the job's cgroup ", tightest.folder,
        HEADROOM_MINIMUM >> 20, host ? "free some memory" : "raise the job's memory limit");
}
