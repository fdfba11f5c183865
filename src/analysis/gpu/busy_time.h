// How long a device was busy, and with what. Work that overlaps counts once.
#pragma once

#include "base/map.h"
#include "trace/cursor.h"

/** The length of a union of intervals, which are added by start. A zeroed cover is empty. */
struct cover {
    int64_t length;
    int64_t reach; // meaningful once there is a length
};

static inline void cover_add(struct cover *cover, int64_t start, int64_t end)
{
    start = cover->length ? MAX(start, cover->reach) : start;
    if (end <= start)
        return;
    cover->length = time_add(cover->length, end - start);
    cover->reach = end;
}

enum work_class {
    WORK_COMPUTE,
    WORK_COMMUNICATION,
    WORK_MEMORY,
    WORK_CLASS_COUNT,
};

/** The covers of one device. */
struct gpu_time {
    struct cover busy, by_class[WORK_CLASS_COUNT];
    struct cover kernels; // compute or communication
    int64_t first_start, last_end;
    uint64_t count;
};

/** Work comes by start. */
void gpu_time_cover(struct gpu_time *time, int64_t start, int64_t end, enum work_class class);

/** Time with communication and no compute. */
static inline int64_t gpu_time_exposed_communication(const struct gpu_time *time)
{
    return time->kernels.length - time->by_class[WORK_COMPUTE].length;
}

/** `known` remembers the classes of kernels; it starts zeroed. */
enum work_class work_class_of(const struct trace *trace, const struct event *work,
                              struct map *known);

static inline bool gpu_was_recorded(const struct trace *trace, uint32_t process)
{
    return trace_recorded(trace, process, "gpu", GPU_WORK_KINDS);
}
