// Turns the gpu source's records into events, named as Kineto names them.
#include <stdio.h>
#include <string.h>

#include "abi/cupti.h"
#include "base/demangle.h"
#include "base/map.h"
#include "base/vector.h"
#include "record/decode/feed.h"
#include "wire/gpu.h"

#define MAX_NAME_SIZE 65536
#define MAX_CONTEXTS 4096
#define MAX_ORIGIN_DEPTH 320
#define MAX_HELD_SYNCS 65536

struct gpu_state {
    struct feed *feed;
    struct map kernel_symbols, call_symbols; // by dictionary id
    struct map origin_stacks;                // likewise
    struct map context_devices;
    // A wait names only its context, whose device is known once work has run in it.
    VECTOR(struct wire_gpu_sync) held_syncs;
    int32_t first_device;
};

#define NAME_CASE(value, suffix, name)                                                             \
    case value:                                                                                    \
        return name;

#define DEFINE_NAMES(function, LIST)                                                               \
    static const char *function(unsigned value)                                                    \
    {                                                                                              \
        switch (value) {                                                                           \
            LIST(NAME_CASE)                                                                        \
        default:                                                                                   \
            return "Unknown";                                                                      \
        }                                                                                          \
    }

DEFINE_NAMES(direction_name, CUPTI_COPY_DIRECTIONS)
DEFINE_NAMES(memory_name, CUPTI_MEMORY_KINDS)
DEFINE_NAMES(sync_name, CUPTI_SYNC_TYPES)

struct arg_list {
    struct arg items[8];
    size_t count;
};

static void add_integer(struct arg_list *args, const char *key, int64_t value)
{
    args->items[args->count++] = (struct arg){key, ARG_INTEGER, .integer = value};
}

static void add_text(struct arg_list *args, const char *key, enum arg_type type, const char *text)
{
    args->items[args->count++] = (struct arg){key, type, .text = text};
}

static uint32_t named(struct gpu_state *state, const char *name)
{
    return trace_writer_symbol(feed_writer(state->feed), &(struct symbol){.name = name});
}

static struct event span(struct gpu_state *state, enum event_kind kind, int64_t start, int64_t end)
{
    start = feed_time(state->feed, start);
    end = feed_time(state->feed, end);
    return (struct event){.kind = kind, .start = start, .duration = end > start ? end - start : 0};
}

static bool decode_device(struct gpu_state *state, const struct wire_gpu_device *device)
{
    if (!device || device->head.detail >= WIRE_GPU_MAX_DEVICES)
        return false;
    // As nvidia-smi spells it.
    char uuid[48] = "GPU", *next = uuid + strlen(uuid);
    for (size_t i = 0; i < sizeof(device->uuid); i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        next += sprintf(next, "%s%02x", starts_group ? "-" : "", device->uuid[i]);
    }
    struct arg_list args = {0};
    add_text(&args, "uuid", ARG_TEXT, uuid);
    add_integer(&args, "memory_bytes", device->memory_bytes);
    struct trace_writer *writer = feed_writer(state->feed);
    struct trace_device described = {
        .process = feed_process(state->feed),
        .id = device->head.detail,
        .name = feed_text(state->feed, device->head.id),
        .args = trace_writer_args(writer, args.items, args.count),
    };
    trace_writer_device(writer, &described);
    if (state->first_device == UNKNOWN)
        state->first_device = described.id;
    return true;
}

// CUPTI appends the CUDA version that brought a runtime function: cudaLaunchKernel_v7000.
static uint32_t name_call(struct gpu_state *state, const char *text)
{
    char name[128];
    snprintf(name, sizeof(name), "%s", text);
    char *suffix = strrchr(name, '_');
    if (suffix && suffix[1] == 'v' && strspn(suffix + 2, "0123456789") >= 4)
        *suffix = 0;
    return named(state, name);
}

static uint32_t name_kernel(struct gpu_state *state, const char *text)
{
    char name[MAX_NAME_SIZE];
    return named(state, demangle(text, name, sizeof(name)) ? name : text);
}

/** False when out of memory. */
static bool find_symbol(struct gpu_state *state, struct map *cache, uint32_t id,
                        uint32_t (*name)(struct gpu_state *, const char *), uint32_t *symbol)
{
    uint64_t *known = map_slot(cache, id < WIRE_DICTIONARY_SIZE ? id : 0);
    if (!known)
        return false;
    if (!*known)
        *known = name(state, feed_text(state->feed, id));
    *symbol = *known;
    return true;
}

static bool decode_call(struct gpu_state *state, const struct wire_gpu_call *call)
{
    if (!call)
        return false;
    bool runtime = call->head.type == WIRE_GPU_RUNTIME_CALL;
    struct event event =
        span(state, runtime ? EVENT_RUNTIME_API : EVENT_DRIVER_API, call->start, call->end);
    if (!find_symbol(state, &state->call_symbols, call->head.id, name_call, &event.symbol))
        return false;
    event.track = feed_thread_track(state->feed, call->tid);
    event.link = call->correlation;
    feed_event(state->feed, &event);
    return true;
}

/** NULL if the entry is none. Callers precede their frames, so a chain of them ends. */
static const struct wire_origin *origin_at(struct gpu_state *state, uint32_t id)
{
    size_t size = 0;
    const struct wire_origin *origin = id ? (const void *)feed_entry(state->feed, id, &size) : NULL;
    return origin && size >= sizeof(*origin) && origin->caller < id ? origin : NULL;
}

static uint32_t stack_of_origin(struct gpu_state *state, uint32_t id)
{
    uint32_t ids[MAX_ORIGIN_DEPTH], depth = 0;
    const uint64_t *known = NULL;
    for (; depth < MAX_ORIGIN_DEPTH && !(known = map_find(&state->origin_stacks, id)) &&
           origin_at(state, id);
         id = origin_at(state, id)->caller)
        ids[depth++] = id;
    uint32_t stack = known ? *known : 0;
    struct trace_writer *writer = feed_writer(state->feed);
    while (depth--) {
        const struct wire_origin *origin = origin_at(state, ids[depth]);
        struct symbol symbol = {.name = feed_text(state->feed, origin->name),
                                .file = origin->file ? feed_text(state->feed, origin->file) : NULL,
                                .line = origin->line};
        stack = trace_writer_stack(
            writer, (struct stack_frame){trace_writer_symbol(writer, &symbol), stack});
        if (!map_put(&state->origin_stacks, ids[depth], stack))
            return 0;
    }
    return stack;
}

static bool write_work(struct gpu_state *state, const struct wire_gpu_work *work,
                       struct event event, struct arg_list *args)
{
    if (work->device >= WIRE_GPU_MAX_DEVICES ||
        (state->context_devices.count < MAX_CONTEXTS &&
         !map_put(&state->context_devices, work->context, work->device)))
        return false;
    add_integer(args, "context", work->context);
    if (work->graph) {
        add_integer(args, "graph id", work->graph);
        add_integer(args, "graph node id", work->graph_node);
        event.stack = stack_of_origin(state, work->origin);
    }
    event.args = trace_writer_args(feed_writer(state->feed), args->items, args->count);
    event.track = feed_stream_track(state->feed, work->device, work->stream);
    event.link = work->correlation;
    feed_event(state->feed, &event);
    return true;
}

#define DIMENSIONS_SIZE 48

static const char *format_dimensions(const int32_t sizes[3], char text[DIMENSIONS_SIZE])
{
    snprintf(text, DIMENSIONS_SIZE, "[%d,%d,%d]", sizes[0], sizes[1], sizes[2]);
    return text;
}

static bool decode_kernel(struct gpu_state *state, const struct wire_gpu_kernel *kernel)
{
    if (!kernel)
        return false;
    const struct wire_gpu_work *work = &kernel->work;
    struct event event = span(state, EVENT_KERNEL, work->start, work->end);
    char grid[DIMENSIONS_SIZE], block[DIMENSIONS_SIZE];
    struct arg_list args = {0};
    add_text(&args, "grid", ARG_JSON, format_dimensions(kernel->grid, grid));
    add_text(&args, "block", ARG_JSON, format_dimensions(kernel->block, block));
    add_integer(&args, "registers per thread", kernel->registers);
    add_integer(&args, "shared memory", kernel->shared_memory);
    return find_symbol(state, &state->kernel_symbols, work->head.id, name_kernel, &event.symbol) &&
           write_work(state, work, event, &args);
}

static bool decode_transfer(struct gpu_state *state, const struct wire_gpu_transfer *transfer)
{
    if (!transfer || transfer->bytes > INT64_MAX)
        return false;
    const struct wire_gpu_work *work = &transfer->work;
    bool is_set = work->head.type == WIRE_GPU_SET;
    char name[64];
    if (is_set)
        snprintf(name, sizeof(name), "Memset (%s)", memory_name(transfer->target_kind));
    else
        snprintf(name, sizeof(name), "Memcpy %s (%s -> %s)", direction_name(transfer->direction),
                 memory_name(transfer->source_kind), memory_name(transfer->target_kind));
    struct event event = span(state, is_set ? EVENT_SET : EVENT_COPY, work->start, work->end);
    event.symbol = named(state, name);
    event.value = transfer->bytes;
    struct arg_list args = {0};
    if (transfer->between_peers) {
        add_integer(&args, "fromDevice", transfer->source_device);
        add_integer(&args, "toDevice", transfer->target_device);
    }
    return write_work(state, work, event, &args);
}

static void write_sync(struct gpu_state *state, const struct wire_gpu_sync *sync)
{
    const uint64_t *device = map_find(&state->context_devices, sync->context);
    struct event event = span(state, EVENT_SYNC, sync->start, sync->end);
    event.symbol = named(state, sync_name(sync->head.detail));
    event.track = feed_stream_track(state->feed, device ? (int32_t)*device : state->first_device,
                                    sync->stream);
    event.link = sync->correlation;
    feed_event(state->feed, &event);
}

static bool decode_sync(struct gpu_state *state, const struct wire_gpu_sync *sync)
{
    if (!sync)
        return false;
    if (!map_find(&state->context_devices, sync->context) &&
        state->held_syncs.count < MAX_HELD_SYNCS)
        return vector_push(&state->held_syncs, *sync);
    write_sync(state, sync);
    return true;
}

static bool decode(void *state, const struct wire_record *record, struct record_origin origin)
{
    (void)origin;
    switch (record->type) {
    case WIRE_GPU_DEVICE:
        return decode_device(state, RECORD_AS(wire_gpu_device, record));
    case WIRE_GPU_RUNTIME_CALL:
    case WIRE_GPU_DRIVER_CALL:
        return decode_call(state, RECORD_AS(wire_gpu_call, record));
    case WIRE_GPU_KERNEL:
        return decode_kernel(state, RECORD_AS(wire_gpu_kernel, record));
    case WIRE_GPU_COPY:
    case WIRE_GPU_SET:
        return decode_transfer(state, RECORD_AS(wire_gpu_transfer, record));
    case WIRE_GPU_SYNC:
        return decode_sync(state, RECORD_AS(wire_gpu_sync, record));
    default:
        return false;
    }
}

static void finish(void *opaque, int64_t time)
{
    (void)time;
    struct gpu_state *state = opaque;
    VECTOR_EACH (sync, &state->held_syncs)
        write_sync(state, sync);
    state->held_syncs.count = 0;
}

static void *create(struct feed *feed)
{
    struct gpu_state *state = malloc(sizeof(*state));
    if (state)
        *state = (struct gpu_state){.feed = feed, .first_device = UNKNOWN};
    return state;
}

static void destroy(void *opaque)
{
    struct gpu_state *state = opaque;
    map_free(&state->kernel_symbols);
    map_free(&state->call_symbols);
    map_free(&state->origin_stacks);
    map_free(&state->context_devices);
    vector_free(&state->held_syncs);
    free(state);
}

const struct decoder gpu_decoder = {
    .create = create,
    .decode = decode,
    .finish = finish,
    .destroy = destroy,
};
