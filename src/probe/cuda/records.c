#include "probe/cuda/records.h"

#include <string.h>

#include "probe/cuda/buffers.h"
#include "probe/cuda/cuda.h"
#include "probe/cuda/cupti_library.h"
#include "probe/cuda/devices.h"
#include "probe/cuda/graphs.h"
#include "probe/cuda/memory_records.h"
#include "probe/cuda/read.h"
#include "probe/cuda/timestamps.h"
#include "probe/cuda/usage.h"
#include "probe/dictionary.h"
#include "probe/probe.h"
#include "wire/gpu.h"

#define OWN_COPIES 512

struct function {
    uint32_t name; // a dictionary id
    bool known, muted, launches, launches_kernels, is_our_copy;
};

static struct stream stream = {.source = WIRE_SOURCE_GPU};

// Correlation ids rise with the start of calls, and wrap; 0 stands for none.
static struct {
    struct function functions[2][CUPTI_CALL_ID_LIMIT];
    int64_t window_end;
    uint32_t first_late_call, last_launch, last_work;
    int64_t last_arrival;
    uint32_t own_copies[OWN_COPIES], own_copy_count;
    bool met_unseen_graph, met_kernel_launch, met_work;
} capture;

static bool is_after(uint32_t correlation, uint32_t other)
{
    return (int32_t)(correlation - other) > 0;
}

static void raise_to(uint32_t *latest, uint32_t correlation)
{
    if (correlation && (!*latest || is_after(correlation, *latest)))
        *latest = correlation;
}

static void mute(enum cupti_kind kind, enum cupti_call_id id)
{
    bool runtime = kind == CUPTI_KIND_RUNTIME;
    capture.functions[runtime][id] = (struct function){.known = true, .muted = true};
    int (*enable)(uint32_t, uint8_t) =
        runtime ? cupti.cuptiActivityEnableRuntimeApi : cupti.cuptiActivityEnableDriverApi;
    if (enable)
        enable(id, false);
}

void records_mute_calls(void)
{
    mute(CUPTI_KIND_RUNTIME, CUPTI_RUNTIME_GET_LAST_ERROR);
    mute(CUPTI_KIND_RUNTIME, CUPTI_RUNTIME_PEEK_AT_LAST_ERROR);
    mute(CUPTI_KIND_RUNTIME, CUPTI_RUNTIME_SET_DEVICE);
    mute(CUPTI_KIND_RUNTIME, CUPTI_RUNTIME_GET_DEVICE);
    mute(CUPTI_KIND_DRIVER, CUPTI_DRIVER_GET_CONTEXT);
    mute(CUPTI_KIND_DRIVER, CUPTI_DRIVER_GET_PRIMARY_STATE);
    mute(CUPTI_KIND_DRIVER, CUPTI_DRIVER_GET_KERNEL_ATTRIBUTE);
}

void records_begin(void)
{
    memset(&capture, 0, sizeof(capture));
    capture.window_end = INT64_MAX;
    records_write_devices();
}

void records_write_devices(void)
{
    devices_write_active(&stream);
}

void records_switch(bool on, int64_t time, int64_t cost)
{
    struct wire_gpu_switch *record = stream_reserve(&stream, WIRE_GPU_SWITCH, sizeof(*record));
    if (!record)
        return;
    *record = (struct wire_gpu_switch){record->head, time, cost};
    record->head.detail = on;
    stream_commit(&stream);
}

void records_close_window(int64_t time)
{
    if (time < capture.window_end)
        capture.window_end = time;
}

void records_reopen_window(void)
{
    capture.window_end = INT64_MAX;
    capture.first_late_call = 0;
}

static struct function function_of(const struct cupti_call *call)
{
    bool runtime = call->kind == CUPTI_KIND_RUNTIME;
    if (call->id >= CUPTI_CALL_ID_LIMIT)
        return (struct function){0};
    struct function *function = &capture.functions[runtime][call->id];
    if (function->known)
        return *function;
    function->known = true;
    const char *name = NULL;
    enum cupti_domain domain = runtime ? CUPTI_DOMAIN_RUNTIME : CUPTI_DOMAIN_DRIVER;
    if (cupti.cuptiGetCallbackName(domain, call->id, &name) == CUPTI_OK && name) {
        function->name = dictionary_text(name);
        function->launches_kernels = cupti_launches_kernels(name);
        function->launches =
            function->launches_kernels || strstr(name, "Memcpy") || strstr(name, "Memset");
        function->is_our_copy = strcmp(name, "cuMemcpyDtoHAsync_v2") == 0;
    }
    return *function;
}

static bool is_own_copy(uint32_t correlation)
{
    for (uint32_t i = 0; i < capture.own_copy_count && i < OWN_COPIES; i++)
        if (capture.own_copies[i] == correlation)
            return true;
    return false;
}

static void copy_call(const union cupti_record *record)
{
    const struct cupti_call *call = &record->call;
    if ((call->kind != CUPTI_KIND_RUNTIME && call->kind != CUPTI_KIND_DRIVER) || !call->start ||
        call->end < call->start || cuda_in_burst())
        return;
    int64_t start = timestamps_convert(call->start), end = timestamps_convert(call->end);
    if (start > capture.window_end) {
        if (!capture.first_late_call || is_after(capture.first_late_call, call->correlation))
            capture.first_late_call = call->correlation;
        return;
    }
    struct function function = function_of(call);
    if (function.muted || usage_is_asked_by(call->tid) ||
        devices_were_asked(call->tid, (start + end) / 2))
        return;
    if (probe_wants(WIRE_SOURCE_MEMORY))
        memory_records_note_call(call);
    if (call->kind == CUPTI_KIND_DRIVER && cuda_read_was_running(call->tid, (start + end) / 2)) {
        if (function.is_our_copy)
            capture.own_copies[capture.own_copy_count++ % OWN_COPIES] = call->correlation;
        return;
    }
    if (function.launches && call->result == CUDA_OK) {
        raise_to(&capture.last_launch, call->correlation);
        capture.met_kernel_launch |= function.launches_kernels;
    }

    uint8_t type = call->kind == CUPTI_KIND_RUNTIME ? WIRE_GPU_RUNTIME_CALL : WIRE_GPU_DRIVER_CALL;
    struct wire_gpu_call *copy = stream_reserve(&stream, type, sizeof(*copy));
    if (!copy)
        return;
    *copy = (struct wire_gpu_call){copy->head, start, end, call->tid, call->correlation};
    copy->head.id = function.name;
    stream_commit(&stream);
}

static bool is_late(uint32_t correlation)
{
    return capture.first_late_call && correlation &&
           !is_after(capture.first_late_call, correlation);
}

static void write_unfinished(struct wire_gpu_work work)
{
    struct wire_gpu_work *copy = stream_reserve(&stream, WIRE_GPU_UNFINISHED, sizeof(*copy));
    if (!copy)
        return;
    work.head = copy->head;
    *copy = work;
    stream_commit(&stream);
}

static uint32_t origin_of_node(uint64_t node)
{
    uint32_t origin = graphs_origin_of(node);
    if (origin || capture.met_unseen_graph || graphs_saw(node))
        return origin;
    capture.met_unseen_graph = true;
    probe_report(WIRE_SOURCE_GPU, WIRE_SOURCE_ON,
                 "a CUDA graph was captured unseen, so its kernels are tied to the line that "
                 "replays it; to see their operators, start the job under 'gputap profile' or "
                 "'gputap launch --cuda-graph-trace=node'");
    return 0;
}

/** `work` still has CUPTI's timestamps. NULL if the record is not to be written. */
static void *begin_work(uint8_t type, size_t size, struct wire_gpu_work work)
{
    // A graph's launch need not have a kernel.
    capture.met_work |= type == WIRE_GPU_KERNEL || work.graph;
    if (is_late(work.correlation))
        return NULL;
    // Still running at a forced flush, or CUPTI had no device memory to time it.
    if (!work.start || (uint64_t)work.end < (uint64_t)work.start) {
        if (cuda_in_burst())
            write_unfinished(work);
        else
            probe_report_dropped(WIRE_SOURCE_GPU, 1);
        return NULL;
    }
    raise_to(&capture.last_work, work.correlation);
    capture.last_arrival = 0;
    devices_write(&stream, work.device);
    if (work.graph && !cuda_in_burst())
        work.origin = origin_of_node(work.graph_node);
    struct wire_gpu_work *copy = stream_reserve(&stream, type, size);
    if (!copy)
        return NULL;
    work.head = copy->head;
    work.start = timestamps_convert(work.start);
    work.end = timestamps_convert(work.end);
    *copy = work;
    return copy;
}

#define WORK_OF(first, rest)                                                                       \
    (struct wire_gpu_work)                                                                         \
    {                                                                                              \
        .start = (first)->start, .end = (first)->end, .device = (first)->device,                   \
        .context = (first)->context, .stream = (first)->stream,                                    \
        .correlation = (rest)->correlation, .graph_node = (rest)->graph_node,                      \
        .graph = (rest)->graph,                                                                    \
    }

static void copy_kernel(const struct cupti_kernel *kernel)
{
    struct wire_gpu_kernel *copy =
        begin_work(WIRE_GPU_KERNEL, sizeof(*copy), WORK_OF(kernel, kernel));
    if (!copy)
        return;
    copy->work.head.id = dictionary_text(kernel->name);
    memcpy(copy->grid, kernel->grid, sizeof(copy->grid));
    memcpy(copy->block, kernel->block, sizeof(copy->block));
    copy->registers = kernel->registers;
    copy->shared_memory = kernel->static_shared_memory + kernel->dynamic_shared_memory;
    stream_commit(&stream);
}

static void copy_transfer(const union cupti_record *record, struct wire_gpu_work work)
{
    bool is_set = record->kind == CUPTI_KIND_SET;
    struct wire_gpu_transfer *copy =
        begin_work(is_set ? WIRE_GPU_SET : WIRE_GPU_COPY, sizeof(*copy), work);
    if (!copy)
        return;
    const struct cupti_transfer *transfer = &record->transfer;
    *copy = (struct wire_gpu_transfer){
        .work = copy->work,
        .bytes = transfer->bytes,
        .direction = is_set ? 0 : transfer->direction,
        .source_kind = is_set ? 0 : transfer->source_kind,
        .target_kind = is_set ? record->set.memory_kind : transfer->target_kind,
    };
    if (record->kind == CUPTI_KIND_PEER_COPY) {
        copy->between_peers = true;
        copy->source_device = record->peer_copy.source_device;
        copy->target_device = record->peer_copy.target_device;
    }
    stream_commit(&stream);
}

static void copy_sync(const struct cupti_sync *sync)
{
    int64_t start = timestamps_convert(sync->start);
    if (!sync->start || sync->end < sync->start || start > capture.window_end)
        return;
    struct wire_gpu_sync *copy = stream_reserve(&stream, WIRE_GPU_SYNC, sizeof(*copy));
    if (!copy)
        return;
    *copy = (struct wire_gpu_sync){
        .head = copy->head,
        .start = start,
        .end = timestamps_convert(sync->end),
        .context = sync->context,
        .stream = sync->stream,
        .correlation = sync->correlation,
    };
    copy->head.detail = sync->type;
    stream_commit(&stream);
}

static void copy_activity(const union cupti_record *record)
{
    const struct cupti_transfer *transfer = &record->transfer;
    switch (record->kind) {
    case CUPTI_KIND_KERNEL:
        copy_kernel(&record->kernel);
        break;
    case CUPTI_KIND_COPY:
        if (transfer->bytes > sizeof(uint64_t) || !is_own_copy(record->copy.correlation))
            copy_transfer(record, WORK_OF(transfer, &record->copy));
        break;
    case CUPTI_KIND_PEER_COPY:
        copy_transfer(record, WORK_OF(transfer, &record->peer_copy));
        break;
    case CUPTI_KIND_SET:
        copy_transfer(record, WORK_OF(transfer, &record->set));
        break;
    case CUPTI_KIND_SYNC:
        copy_sync(&record->sync);
        break;
    case CUPTI_KIND_MEMORY:
        memory_records_copy_block(&record->memory, capture.window_end);
        break;
    case CUPTI_KIND_POOL:
        memory_records_copy_pool(&record->pool, capture.window_end);
        break;
    default:
        break;
    }
}

/** False if a record is incomplete, which hides those behind it. */
static bool visit_records(const struct buffer *buffer, void (*visit)(const union cupti_record *))
{
    union cupti_record *record = NULL;
    int result = CUPTI_OK;
    while (buffer->used && (result = cupti.cuptiActivityGetNextRecord(buffer->bytes, buffer->used,
                                                                      &record)) == CUPTI_OK)
        visit(record);
    return result != CUPTI_INVALID_KIND;
}

void records_drain(void)
{
    static struct buffer filled[BUFFER_LIMIT];
    size_t count = buffers_collect(filled);
    if (!count)
        return;
    timestamps_calibrate();
    // Calls go first: they decide which work is kept, and their records follow that of their work.
    for (size_t i = 0; i < count; i++)
        visit_records(&filled[i], copy_call);
    for (size_t i = 0; i < count; i++) {
        if (!visit_records(&filled[i], copy_activity))
            probe_report_dropped(WIRE_SOURCE_GPU, 1);
        buffers_recycle(&filled[i]);
    }
    if (!capture.last_arrival)
        capture.last_arrival = wire_now();
    size_t dropped = 0;
    if (cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped) == CUPTI_OK)
        probe_report_dropped(WIRE_SOURCE_GPU, dropped);
}

bool records_lack_kernels(void)
{
    return capture.met_kernel_launch && !capture.met_work;
}

bool records_caught_up(int64_t quiet)
{
    bool launches_ran = !capture.last_launch ||
                        (capture.last_work && !is_after(capture.last_launch, capture.last_work));
    return launches_ran && wire_now() - capture.last_arrival >= quiet;
}
