// The tables of events. Names and arguments are spelled as in a capture and in Kineto's files.
#include <ctype.h>
#include <inttypes.h>

#include "base/words.h"
#include "import/nsys/database.h"
#include "trace/allocations.h"
#include "trace/os_calls.h"
#include "trace/times.h"

enum column {
    START,
    END,
    OWNER, // a global id
    CORRELATION,
    DEVICE,
    STREAM,
    OWN, // the first of a table's own
};

#define GPU_COLUMNS "start", "end", "globalPid", "correlationId", "deviceId", "streamId"
#define HOST_COLUMNS "start", "end", "globalTid", "correlationId", "", ""

#define NVTX_MARK 34
#define NVTX_PUSH_POP_RANGE 59
#define NVTX_START_END_RANGE 60
#define DRIVER_CLASS 1
#define PINNED_MEMORY 1
#define DEALLOCATION 1

static uint32_t define_name(struct database *database, const char *name)
{
    return trace_writer_symbol(database->writer, &(struct symbol){.name = name});
}

static uint32_t define_part(struct database *database, const char *name, size_t size)
{
    database->scratch.size = 0;
    buffer_append(&database->scratch, name, size);
    return define_name(database, buffer_string(&database->scratch));
}

static bool read_kernel(struct database *database, const struct rows *rows, struct event *event)
{
    enum {
        NAME = OWN,
        SHORT_NAME,
        GRID,
        BLOCK = GRID + 3,
        REGISTERS = BLOCK + 3,
        STATIC,
        DYNAMIC,
        GRAPH,
        NODE
    };
    int name = rows_has(rows, NAME) ? NAME : SHORT_NAME;
    uint64_t *symbol = map_slot(&database->kernel_symbols, rows_integer(rows, name));
    database->failed |= !symbol;
    if (symbol && !*symbol)
        *symbol = define_name(database, rows_string(database, rows, name));
    event->symbol = symbol ? *symbol : 0;

    char sizes[2][72];
    for (int i = 0, x = GRID; i < 2; i++, x = BLOCK)
        snprintf(sizes[i], sizeof(sizes[i]), "[%" PRId64 ",%" PRId64 ",%" PRId64 "]",
                 rows_integer(rows, x), rows_integer(rows, x + 1), rows_integer(rows, x + 2));
    struct arg args[] = {
        {"grid", ARG_JSON, .text = sizes[0]},
        {"block", ARG_JSON, .text = sizes[1]},
        {"registers per thread", ARG_INTEGER, .integer = rows_integer(rows, REGISTERS)},
        {"shared memory", ARG_INTEGER,
         .integer = (uint64_t)rows_integer(rows, STATIC) + rows_integer(rows, DYNAMIC)},
        {"graph node id", ARG_INTEGER, .integer = rows_integer(rows, NODE)},
        {"graph id", ARG_INTEGER, .integer = rows_integer(rows, GRAPH)},
    };
    size_t count = !rows_has(rows, GRID) ? 0 : !args[4].integer ? 4 : !args[5].integer ? 5 : 6;
    event->args = trace_writer_args(database->writer, args, count);
    return true;
}

/** By default a graph's replay is one record, with none of its kernels. */
static bool read_graph(struct database *database, const struct rows *rows, struct event *event)
{
    char name[48];
    struct arg id = {"graph id", ARG_INTEGER, .integer = rows_integer(rows, OWN)};
    snprintf(name, sizeof(name), "CUDA graph %" PRId64, id.integer);
    event->symbol = define_name(database, name);
    event->args = trace_writer_args(database->writer, &id, 1);
    return true;
}

static const char *pick(const char *const *names, size_t count, const struct rows *rows, int column)
{
    uint64_t index = rows_integer(rows, column);
    return rows_has(rows, column) && index < count ? names[index] : "Unknown";
}

static const char *memory_kind(const struct rows *rows, int column)
{
    static const char *const kinds[] = {"Pageable", "Pinned",        "Device",        "Array",
                                        "Managed",  "Device Static", "Managed Static"};
    return pick(kinds, COUNT_OF(kinds), rows, column);
}

static bool read_copy(struct database *database, const struct rows *rows, struct event *event)
{
    enum {
        BYTES = OWN,
        DIRECTION,
        FROM,
        TO
    };
    static const char *const directions[] = {"Unknown", "HtoD", "DtoH", "HtoA", "AtoH",
                                             "AtoA",    "AtoD", "DtoA", "DtoD", "HtoH",
                                             "PtoP",    "HtoD", "DtoH", "DtoD"};
    char name[64];
    snprintf(name, sizeof(name), "Memcpy %s (%s -> %s)",
             pick(directions, COUNT_OF(directions), rows, DIRECTION), memory_kind(rows, FROM),
             memory_kind(rows, TO));
    event->symbol = define_name(database, name);
    event->value = rows_integer(rows, BYTES);
    return true;
}

static bool read_set(struct database *database, const struct rows *rows, struct event *event)
{
    char name[32];
    snprintf(name, sizeof(name), "Memset (%s)", memory_kind(rows, OWN + 1));
    event->symbol = define_name(database, name);
    event->value = rows_integer(rows, OWN);
    return true;
}

static bool read_allocation(struct database *database, const struct rows *rows, struct event *event)
{
    enum {
        ADDRESS = OWN,
        BYTES,
        KIND,
        OPERATION
    };
    bool on_host = rows_integer(rows, KIND) == PINNED_MEMORY;
    int32_t device = on_host ? UNKNOWN : rows_integer(rows, DEVICE) & MAX_ALLOCATION_DEVICE;
    allocation_describe(database->writer,
                        (struct allocation_facts){ALLOCATOR_DRIVER, device, UNKNOWN, UNKNOWN},
                        event);
    int64_t bytes = time_clamp(rows_integer(rows, BYTES));
    event->value = rows_integer(rows, OPERATION) == DEALLOCATION ? -bytes : bytes;
    event->link = rows_integer(rows, ADDRESS);
    return true;
}

static bool read_sync(struct database *database, const struct rows *rows, struct event *event)
{
    static const char *const types[] = {"Unknown", "Event Sync", "Stream Wait Event", "Stream Sync",
                                        "Context Sync"};
    event->symbol = define_name(database, pick(types, COUNT_OF(types), rows, OWN));
    return true;
}

/** cudaLaunchKernel_v7000 is cudaLaunchKernel; cuMemAlloc_v2 keeps its name. */
static bool read_call(struct database *database, const struct rows *rows, struct event *event)
{
    const char *name = rows_string(database, rows, OWN), *version = strrchr(name, '_');
    bool is_versioned = version && version[1] == 'v' && strspn(version + 2, "0123456789") >= 4;
    event->symbol =
        define_part(database, name, is_versioned ? (size_t)(version - name) : strlen(name));
    if (rows_integer(rows, OWN + 1) == DRIVER_CLASS)
        event->kind = EVENT_DRIVER_API;
    return true;
}

static bool read_os_call(struct database *database, const struct rows *rows, struct event *event)
{
    const char *name = rows_string(database, rows, OWN);
    event->symbol = define_name(database, name);
    event->args = os_call_args(database->writer, wait_of_function(name));
    event->link = 0;
    return true;
}

static bool is_operator_name(const char *name)
{
    return STARTS_WITH(name, "aten::", "c10d::", "autograd::");
}

/** torch's emit_nvtx writes "aten::add, seq = 7, op_id = 12, sizes = [[2], [2]]". */
static void read_torch_range(struct database *database, const char *text, struct event *event)
{
    const char *sequence = strstr(text, ", seq = "), *id = strstr(text, ", op_id = ");
    const char *sizes = strstr(text, ", sizes = [");
    const char *end = sequence ? sequence : id ? id : sizes ? sizes : strchr(text, '\0');
    event->symbol = define_part(database, text, end - text);
    const char *number = starts_with(text, STEP_PREFIX) ? text + strlen(STEP_PREFIX) : "";
    if (isdigit((uint8_t)*number) && number + strspn(number, "0123456789") == end) {
        event->kind = EVENT_STEP;
        event->value = strtoll(number, NULL, 10);
    } else if (sequence || is_operator_name(text)) {
        event->kind = EVENT_OPERATOR;
        event->value = sequence ? strtoull(sequence + strlen(", seq = "), NULL, 10) + 1 : 0;
        if (sequence && memmem(text, end - text, "Backward", strlen("Backward")))
            event->flags |= EVENT_BACKWARD;
    }
    if (sizes) {
        sizes += strlen(", sizes = ");
        size_t size = strspn(sizes, "[], 0123456789-");
        while (sizes[size - 1] == ' ' || sizes[size - 1] == ',')
            size--;
        database->scratch.size = 0;
        buffer_append(&database->scratch, sizes, size);
        struct arg shapes = {INPUT_DIMS, ARG_JSON, .text = buffer_string(&database->scratch)};
        event->args = trace_writer_args(database->writer, &shapes, 1);
    }
}

static bool read_nvtx(struct database *database, const struct rows *rows, struct event *event)
{
    enum {
        TYPE = OWN,
        TEXT,
        TEXT_ID
    };
    int64_t type = rows_has(rows, TYPE) ? rows_integer(rows, TYPE) : NVTX_PUSH_POP_RANGE;
    const char *text = rows_text(rows, TEXT);
    if (!*text)
        text = rows_string(database, rows, TEXT_ID);
    if (type == NVTX_MARK) {
        event->kind = EVENT_MARK;
        event->symbol = define_name(database, text);
    } else if (type == NVTX_PUSH_POP_RANGE || type == NVTX_START_END_RANGE) {
        read_torch_range(database, text, event);
    } else {
        return false; // it names a domain, a category or a thread
    }
    return true;
}

static const struct activity {
    const char *table;
    enum event_kind kind;
    enum track_type track;
    bool (*read)(struct database *database, const struct rows *rows, struct event *event);
    const char *columns[MAX_COLUMNS];
} activities[] = {
    {"CUPTI_ACTIVITY_KIND_RUNTIME",
     EVENT_RUNTIME_API,
     TRACK_THREAD,
     read_call,
     {HOST_COLUMNS, "nameId", "eventClass"}},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     EVENT_KERNEL,
     TRACK_STREAM,
     read_kernel,
     {GPU_COLUMNS, "demangledName", "shortName", "gridX", "gridY", "gridZ", "blockX", "blockY",
      "blockZ", "registersPerThread", "staticSharedMemory", "dynamicSharedMemory", "graphId",
      "graphNodeId"}},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE",
     EVENT_KERNEL,
     TRACK_STREAM,
     read_graph,
     {GPU_COLUMNS, "graphId"}},
    {"CUPTI_ACTIVITY_KIND_MEMCPY",
     EVENT_COPY,
     TRACK_STREAM,
     read_copy,
     {GPU_COLUMNS, "bytes", "copyKind", "srcKind", "dstKind"}},
    {"CUPTI_ACTIVITY_KIND_MEMSET",
     EVENT_SET,
     TRACK_STREAM,
     read_set,
     {GPU_COLUMNS, "bytes", "memKind"}},
    {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
     EVENT_SYNC,
     TRACK_STREAM,
     read_sync,
     {GPU_COLUMNS, "syncType"}},
    {"CUDA_GPU_MEMORY_USAGE_EVENTS",
     EVENT_ALLOCATION,
     TRACK_PROCESS,
     read_allocation,
     {GPU_COLUMNS, "address", "bytes", "memKind", "memoryOperationType"}},
    {"OSRT_API", EVENT_OS_CALL, TRACK_THREAD, read_os_call, {HOST_COLUMNS, "nameId"}},
    {"NVTX_EVENTS",
     EVENT_RANGE,
     TRACK_THREAD,
     read_nvtx,
     {HOST_COLUMNS, "eventType", "text", "textId"}},
};

/** False if the event is to be set aside. A range with no end lasts as long as all before it. */
static bool read_times(struct database *database, const struct rows *rows, struct event *event)
{
    struct repairs *repairs = &database->job->repairs;
    event->start = time_clamp(rows_integer(rows, START));
    int64_t end = time_clamp(rows_integer(rows, END));
    if (!rows_has(rows, START) || (!event->start && !end && event_is(event, LAUNCHED_KINDS))) {
        repairs_add(repairs, rows_has(rows, START) ? REPAIR_ZERO_TIMESTAMP : REPAIR_BAD_TIMESTAMP,
                    UNKNOWN);
        return false;
    }
    if (event->kind == EVENT_MARK || event->kind == EVENT_ALLOCATION) {
        end = event->start;
    } else if (!rows_has(rows, END)) {
        end = MAX(database->latest, event->start);
        event->flags |= EVENT_OPEN_END;
        repairs_add(repairs, event->kind == EVENT_STEP ? REPAIR_CUT_STEP : REPAIR_UNMATCHED,
                    UNKNOWN);
    } else if (end < event->start) {
        end = event->start;
        repairs_add(repairs, REPAIR_BAD_DURATION, UNKNOWN);
    }
    event->duration = end - event->start;
    database->latest = MAX(database->latest, end);
    return true;
}

static struct nsys_track *find_track(struct database *database, const struct rows *rows,
                                     enum track_type type)
{
    int64_t owner = rows_integer(rows, OWNER);
    if (type == TRACK_STREAM)
        return database_track(database, owner, type, rows_integer(rows, DEVICE) & INT32_MAX,
                              (int32_t)rows_integer(rows, STREAM));
    return database_track(database, owner, type, UNKNOWN,
                          type == TRACK_THREAD ? owner & ID_MASK : 0);
}

static void read_activity(struct database *database, const struct activity *activity)
{
    struct repairs *repairs = &database->job->repairs;
    struct trace_category category = {.file = database->job->path, .name = activity->table};
    SCOPED(rows) struct rows rows = rows_open(database, activity->table, activity->columns);
    for (; rows_next(database, &rows); category.count++) {
        struct event event = {.kind = activity->kind, .link = rows_integer(&rows, CORRELATION)};
        if (!activity->read(database, &rows, &event) || !read_times(database, &rows, &event))
            continue;
        struct nsys_track *track =
            find_track(database, &rows, event.kind == EVENT_STEP ? TRACK_PROCESS : activity->track);
        if (!track)
            return;
        event.track = track->id;
        database->processes.items[track->process].kinds |= KIND_BIT(event.kind);
        if (event_is(&event, API_KINDS | GPU_WORK_KINDS))
            gpu_order_check(&database->gpu_order, &event, track->process, UNKNOWN, repairs);
        overlap_check(&track->last_kernel, &event, UNKNOWN, repairs);
        trace_writer_event(database->writer, &event);
        category.kept++;
    }
    if (category.count)
        trace_writer_category(database->writer, &category);
}

void database_read_events(struct database *database)
{
    for (size_t i = 0; i < COUNT_OF(activities); i++)
        read_activity(database, &activities[i]);
}
