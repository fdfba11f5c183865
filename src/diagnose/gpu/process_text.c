#include "diagnose/gpu/process_text.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc.h"
#include "base/words.h"

// Counted from the state, which follows the name.
enum {
    USER_TICKS = 11,
    SYSTEM_TICKS = 12,
    RESIDENT_PAGES = 21
};

#define LARGEST_COUNT (INT64_C(1) << 44)

struct process_use process_use_parse(const char *stat)
{
    const char *next = stat ? strrchr(stat, ')') : NULL;
    if (!next || next[1] != ' ' || !next[2])
        return (struct process_use){0};
    struct process_use use = {.state = next[2]};
    next += 3;
    for (int field = 1; field <= RESIDENT_PAGES; field++) {
        char *end;
        int64_t value = strtoll(next, &end, 10);
        if (end == next)
            return (struct process_use){0};
        next = end;
        value = MIN(MAX(value, 0), LARGEST_COUNT);
        if (field == USER_TICKS || field == SYSTEM_TICKS)
            use.cpu_ticks += value;
        else if (field == RESIDENT_PAGES)
            use.resident_pages = value;
    }
    return use;
}

struct process_use process_use_read(pid_t pid)
{
    SCOPED(memory) char *stat = proc_read(NULL, "/proc/%d/stat", pid);
    struct process_use use = process_use_parse(stat);
    use.read_at = clock_now();
    return use;
}

bool process_files_visit(pid_t pid, const char *prefix,
                         void (*visit)(const char *rest, void *context), void *context)
{
    SCOPED(vector) pid_list fds = {0};
    bool is_readable = proc_list(&fds, "/proc/%d/fd", pid);
    VECTOR_EACH (fd, &fds) {
        char path[64], name[64] = "";
        snprintf(path, sizeof(path), "/proc/%d/fd/%d", pid, *fd);
        if (readlink(path, name, sizeof(name) - 1) > 0 && starts_with(name, prefix))
            visit(name + strlen(prefix), context);
    }
    return is_readable;
}
