#include "analysis/analysis.h"
#include "analysis/gpu_time.h"

static const struct column columns[] = {
    {"rank", "Rank"},
    {"pid", "PID"},
    {"id", "GPU"},
    {"name", "Name"},
    {"uuid", NULL},
    {"utilization", "Used"},
    {"span_us", NULL},
    {"busy_us", "Busy"},
    {"idle_us", "Idle"},
    {"compute_us", "Compute"},
    {"communication_us", "Comm"},
    {"memory_us", "Memory"},
};

struct device_time {
    int32_t id;
    const struct trace_device *described; // may be NULL
    struct gpu_time time;
};

struct devices {
    VECTOR(struct device_time) list;
    struct map number_by_id;
};

static void scoped_devices(struct devices *devices)
{
    vector_free(&devices->list);
    map_free(&devices->number_by_id);
}

/** NULL when out of memory. */
static struct device_time *find_device(struct devices *devices, int32_t id)
{
    uint64_t *number = map_slot(&devices->number_by_id, id);
    if (!number || (!*number && !vector_push(&devices->list, (struct device_time){.id = id})))
        return NULL;
    if (!*number)
        *number = devices->list.count;
    return &devices->list.items[*number - 1];
}

static int compare_ids(const void *left, const void *right)
{
    const struct device_time *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

static void add_row(const struct trace *trace, const struct trace_process *process,
                    const struct device_time *device, struct table *table)
{
    const struct gpu_time *time = &device->time;
    const struct trace_device *described = device->described;
    int64_t span = time->last_end - time->first_start;
    // Work launched in the window may run past it.
    int64_t watched = MAX(span, trace->window.end - trace->window.start);
    TABLE_ADD(table, cell_id(process->rank), cell_id(process->pid), cell_id(device->id),
              cell_text(described ? described->name : NULL),
              cell_text(described ? trace_text_arg(trace, described->args, "uuid") : NULL),
              cell_share(time->busy.length, watched), cell_time(span), cell_time(time->busy.length),
              cell_time(time->count ? span - time->busy.length : watched),
              cell_time(time->by_class[WORK_COMPUTE].length),
              cell_time(time->by_class[WORK_COMMUNICATION].length),
              cell_time(time->by_class[WORK_MEMORY].length));
}

static struct error *add_process(const struct trace *trace, uint32_t process, struct table *table)
{
    SCOPED(devices) struct devices devices = {0};
    SCOPED(map) struct map classes = {0};
    SCOPED(cursor)
    struct cursor *events = cursor_open(trace, select_process(trace, process, GPU_WORK_KINDS));
    for (const struct event *work; (work = cursor_next(events));) {
        struct device_time *device = find_device(&devices, trace->tracks.items[work->track].device);
        if (!device)
            return error_no_memory();
        gpu_time_add(&device->time, work, work_class_of(trace, work, &classes));
    }

    // A rank sees all of its host's GPUs, and uses one.
    bool lists_unused = !devices.list.count;
    VECTOR_EACH (id, &trace->parts.items[process].devices) {
        const struct trace_device *described = &trace->devices.items[*id];
        struct device_time *device = find_device(&devices, described->id);
        if (!device)
            return error_no_memory();
        device->described = described;
    }
    vector_sort(&devices.list, compare_ids);
    VECTOR_EACH (device, &devices.list)
        if (device->time.count || lists_unused)
            add_row(trace, &trace->processes.items[process], device, table);
    return cursor_failure(events);
}

struct error *devices_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error =
            gpu_was_recorded(trace, process) ? add_process(trace, process, table) : NULL;
        if (error)
            return error;
    }
    table_sort(table, "rank", SMALLEST_FIRST);
    return table_finish(&table, out);
}
