#include "analysis/gpu/busy_time.h"

#include "analysis/gpu/kernel_names.h"

void gpu_time_cover(struct gpu_time *time, int64_t start, int64_t end, enum work_class class)
{
    if (!time->count++)
        time->first_start = time->last_end = start;
    time->last_end = MAX(time->last_end, end);
    cover_add(&time->busy, start, end);
    cover_add(&time->by_class[class], start, end);
    if (class != WORK_MEMORY)
        cover_add(&time->kernels, start, end);
}

enum work_class work_class_of(const struct trace *trace, const struct event *work,
                              struct map *known)
{
    if (work->kind != EVENT_KERNEL)
        return WORK_MEMORY;
    const uint64_t *found = map_find(known, work->symbol);
    if (found)
        return *found;
    bool communicates = kernel_class_of(trace->symbols.items[work->symbol].name) == KERNEL_COMM;
    enum work_class class = communicates ? WORK_COMMUNICATION : WORK_COMPUTE;
    uint64_t *slot = map_slot(known, work->symbol);
    if (slot)
        *slot = class;
    return class;
}
