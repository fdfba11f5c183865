#include "analysis/activity.h"
#include "analysis/analysis.h"
#include "analysis/gpu/kernel_names.h"
#include "base/keyed.h"
#include "trace/kept.h"
#include "trace/memo.h"
#include "trace/nodes.h"

static const struct column columns[] = {
    {"rank", "Rank"},
    {"pid", "PID"},
    {"id", "GPU"},
    {"name", "Name"},
    {"uuid", NULL},
    {"utilization", "Used"},
    {"span_us", "Span"},
    {"busy_us", "Busy"},
    {"compute_us", "Compute"},
    {"communication_us", "Comm"},
    {"exposed_communication_us", "Exposed"},
    {"overlap", "Overlap"},
    {"memory_us", "Memory"},
    {"idle_us", "Idle"},
    {"kernel_us", "Kernels"},
    {"tensor_core_us", "On Tensor Cores"},
    {"tensor_core_share", "TC share"},
    {"skewed", "Skewed"},
    {"clock_skew_us", "Skew"},
};

struct device_time {
    int32_t id;
    const struct trace_device *described; // may be NULL
    struct gpu_time time;
    int64_t kernel_time, tensor_core_time, skew;
    uint64_t skewed;
    int64_t last_launch, left_out;
};

struct devices {
    VECTOR(struct device_time) list;
    struct map number_by_id;
    struct map tensor_core_uses; // by symbol, plus one
    struct clip_plan kept;
};

static void scoped_devices(struct devices *devices)
{
    vector_free(&devices->list);
    scoped_clip_plan(&devices->kept);
    map_free(&devices->number_by_id);
    map_free(&devices->tensor_core_uses);
}

/** NULL when out of memory. */
static struct device_time *find_device(struct devices *devices, int32_t id)
{
    return keyed_item(&devices->list, &devices->number_by_id, id, (struct device_time){.id = id});
}

static int compare_ids(const void *left, const void *right)
{
    const struct device_time *a = left, *b = right;
    return COMPARE(a->id, b->id);
}

static void add_row(const struct trace *trace, const struct trace_process *process,
                    const struct device_time *device, int64_t kept, struct table *table)
{
    const struct gpu_time *time = &device->time;
    const struct trace_device *described = device->described;
    int64_t span = time->last_end - time->first_start - device->left_out;
    // Work launched in the window may run past it.
    int64_t watched = MAX(span, kept);
    int64_t communication = time->by_class[WORK_COMMUNICATION].length;
    int64_t exposed = gpu_time_exposed_communication(time);
    TABLE_ADD(table, cell_id(process->rank), cell_id(process->pid), cell_id(device->id),
              cell_text(described ? described->name : NULL),
              cell_text(described ? trace_text_arg(trace, described->args, "uuid") : NULL),
              cell_share(time->busy.length, watched), cell_time(span), cell_time(time->busy.length),
              cell_time(time->by_class[WORK_COMPUTE].length), cell_time(communication),
              cell_time(exposed), cell_share(communication - exposed, communication),
              cell_time(time->by_class[WORK_MEMORY].length),
              cell_time(time->count ? span - time->busy.length : watched),
              cell_time(device->kernel_time), cell_time(device->tensor_core_time),
              cell_share(device->tensor_core_time, device->kernel_time), cell_count(device->skewed),
              cell_time(device->skew));
}

static bool add_work(const struct trace *trace, const struct gpu_work *work,
                     struct devices *devices)
{
    struct device_time *device = find_device(devices, trace->tracks.items[work->track].device);
    uint64_t *use = map_slot(&devices->tensor_core_uses, work->symbol);
    if (!device || !use)
        return false;
    if (device->time.count && kept_parts(&devices->kept, device->last_launch, work_origin(work)))
        device->left_out += MAX(work->start - device->time.last_end, 0);
    device->last_launch = work_origin(work);
    gpu_time_cover(&device->time, work->start, work->end, work->class);
    device->skewed += work_skew(work) > 0;
    device->skew = MAX(device->skew, work_skew(work));
    if (work->kind != EVENT_KERNEL)
        return true;
    if (!*use)
        *use = kernel_tensor_core_use(trace->symbols.items[work->symbol].name) + 1;
    device->kernel_time = time_add(device->kernel_time, work->end - work->start);
    if (*use - 1 == TENSOR_CORE_YES)
        device->tensor_core_time = time_add(device->tensor_core_time, work->end - work->start);
    return true;
}

static struct error *add_process(const struct trace *trace, uint32_t process, struct table *table,
                                 void *unused)
{
    (void)unused;
    const struct activity *activity;
    SCOPED(devices) struct devices devices = {0};
    struct error *error =
        activity_of(trace, process, &activity) ?: kept_read(trace, process, &devices.kept);
    if (error)
        return error;
    VECTOR_EACH (work, &activity->work)
        if (!add_work(trace, work, &devices))
            return error_no_memory();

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
    struct trace_node node = trace_node_of(trace, process);
    int64_t kept =
        devices.kept.windows.count ? kept_time(trace, &devices.kept) : node.end - node.start;
    VECTOR_EACH (device, &devices.list)
        if (device->time.count || lists_unused)
            add_row(trace, &trace->processes.items[process], device, kept, table);
    return NULL;
}

struct error *devices_table(const struct trace *trace, struct table **out)
{
    SCOPED(table) struct table *table = table_new(columns, COUNT_OF(columns));
    for (uint32_t process = 0; process < trace->processes.count; process++) {
        struct error *error = gpu_was_recorded(trace, process)
                                  ? memo_rows(trace, process, "devices", table, add_process, NULL)
                                  : NULL;
        if (error)
            return error;
    }
    table_sort(table, "rank", SMALLEST_FIRST);
    return table_finish(&table, out);
}
