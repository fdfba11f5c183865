#include "diagnose/gpu/process_text.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/proc.h"

#define LARGEST_COUNT (INT64_C(1) << 44)

static int64_t count_at(const char *stat, int field)
{
    int64_t count = proc_stat_field(stat, field);
    return MIN(MAX(count, 0), LARGEST_COUNT);
}

struct process_use process_use_parse(const char *stat)
{
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    if (!name_end || name_end[1] != ' ' || !name_end[2])
        return (struct process_use){0};
    return (struct process_use){
        .state = name_end[2],
        .cpu_ticks = count_at(stat, STAT_USER_TICKS) + count_at(stat, STAT_SYSTEM_TICKS),
        .resident_pages = count_at(stat, STAT_RESIDENT_PAGES),
    };
}

struct process_use process_use_read(pid_t pid)
{
    SCOPED(memory) char *stat = proc_read(NULL, "/proc/%d/stat", pid);
    struct process_use use = process_use_parse(stat);
    use.read_at = clock_now();
    return use;
}
