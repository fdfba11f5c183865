// A job that writes more sound records of one kind than a recorder is meant to hold, as fast as
// they are read, and ends: flooder KIND COUNT
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "false_probe.h"
#include "wire/comm.h"
#include "wire/gpu.h"
#include "wire/heap.h"
#include "wire/memory.h"
#include "wire/nvtx.h"
#include "wire/osrt.h"
#include "wire/snapshot.h"
#include "wire/steps.h"
#include "wire/torch.h"

#define IN_FLIGHT 10000     // spans of one thread, which end in the order that they began
#define CROWD 100000        // of threads, which is as many as have tracks
#define NO_THREAD (1 << 23) // no real one has an id from here on

static struct {
    _Alignas(8) unsigned char records[sizeof(shared->blocks->records)];
    size_t size;
    uint32_t stream, sequence, tid, index;
} block = {.tid = NO_THREAD};

static uint32_t name, function;
static int64_t began;

static void rest(void)
{
    shared->reply.heartbeat++;
    usleep(200);
}

static void flush(void)
{
    if (!block.size)
        return;
    while (!send_block(block.index % WIRE_BLOCK_COUNT, block.stream, block.sequence, block.tid,
                       block.records, block.size))
        rest();
    shared->reply.heartbeat++;
    block.index++;
    block.sequence++;
    block.size = 0;
}

static void put(const void *record, size_t size)
{
    if (block.size + size > sizeof(block.records))
        flush();
    struct wire_record *copy = memcpy(block.records + block.size, record, size);
    block.size += copy->size = size;
}

#define PUT(type, ...) put(&(struct type){__VA_ARGS__}, sizeof(struct type))

static void become_thread(uint32_t number)
{
    flush();
    block.tid = NO_THREAD + number;
}

/** A nanosecond apart, so that none is in the future. */
static int64_t tick(void)
{
    return began++;
}

static void put_nvtx(uint8_t type, uint32_t thread, uint64_t range)
{
    PUT(wire_nvtx, {type, .id = name}, tick(), range, .tid = NO_THREAD + thread);
}

static void begin_operator(uint64_t address, uint32_t offset)
{
    PUT(wire_torch_begin, {WIRE_TORCH_BEGIN, .id = name}, tick(), address, -1, {function, offset});
}

static void end_operator(uint64_t address)
{
    PUT(wire_torch_end, {WIRE_TORCH_END}, tick(), address);
}

static void call_python(uint32_t frame)
{
    PUT(wire_call, {WIRE_PYTHON_ENTER, .id = function}, tick(), frame, 0);
}

static void streams(uint32_t n)
{
    flush();
    block.stream = n;
    block.sequence = 0;
    put_nvtx(WIRE_NVTX_MARK, 0, 0);
}

static void ranges_in_turn(uint32_t n)
{
    put_nvtx(n < IN_FLIGHT ? WIRE_NVTX_START : WIRE_NVTX_END, 0, n % IN_FLIGHT);
}

static void operators_in_turn(uint32_t n)
{
    n < IN_FLIGHT ? begin_operator(n, 0) : end_operator(n - IN_FLIGHT);
}

static void threads(uint32_t n)
{
    PUT(wire_os_call, {WIRE_OSRT_RETURNED, .id = NO_THREAD + n}, tick(), .end = tick());
}

static void open_spans(uint32_t n)
{
    PUT(wire_record, WIRE_PYTHON_THREAD, .id = NO_THREAD);
    call_python(n);
    begin_operator(n, 0);
    put_nvtx(WIRE_NVTX_PUSH, 0, 0);
}

// The next three leave a span open on each of a crowd of threads, and then make the recorder look.
static void stray_ends(uint32_t n)
{
    if (n >= CROWD)
        return end_operator(n);
    become_thread(n);
    begin_operator(n, 0);
}

static void stray_ranges(uint32_t n)
{
    put_nvtx(n < CROWD ? WIRE_NVTX_START : WIRE_NVTX_END, n % CROWD, n);
}

static void gaps(uint32_t n)
{
    if (n >= CROWD)
        return PUT(wire_gap, {WIRE_GAP, WIRE_SOURCE_PYSTACK, .id = 1}, tick(), tick());
    PUT(wire_record, WIRE_PYTHON_THREAD, .id = NO_THREAD + n);
    call_python(n);
}

static void sites(uint32_t n)
{
    begin_operator(1, n);
    end_operator(1);
}

// Entries that overlap, so that there is far more text than the dictionary has room for.
static void names(uint32_t n)
{
    uint32_t *words = (uint32_t *)(shared->dictionary + WIRE_DICTIONARY_SIZE / 2);
    words[n] = WIRE_ENTRY_MAX_SIZE;
    name = (unsigned char *)&words[n] - shared->dictionary;
    put_nvtx(WIRE_NVTX_MARK, 0, 0);
}

static void shapes(uint32_t n)
{
    union wire_input vector = {.kind = WIRE_INPUT_TENSOR, .is_dense = 1, .count = 1};
    struct wire_record head = {.type = WIRE_TORCH_INPUTS};
    int64_t inputs[] = {0, n, vector.word, n};
    memcpy(inputs, &head, sizeof(head));
    put(inputs, sizeof(inputs));
    sites(0);
}

static void steps(uint32_t n)
{
    PUT(wire_step_backward, {WIRE_STEP_BACKWARD}, tick(), n, 1);
    PUT(wire_step_value, {WIRE_STEP_VALUE, .id = n}, 1);
    PUT(wire_step_update, {WIRE_STEP_UPDATE, .id = name}, tick(), 1);
}

// Steps of one to five million operators, in turn.
static void long_steps(uint32_t n)
{
    static int64_t start;
    static uint32_t ended, next_end = 1000000;
    start = start ?: tick();
    sites(0);
    if (n < next_end)
        return;
    PUT(wire_step_entry, {WIRE_STEP_ENTRY, .id = name}, start, tick());
    start = 0;
    next_end += 1000000 * (1 + ++ended % 5);
}

static void optimizers(uint32_t n)
{
    PUT(wire_step_update, {WIRE_STEP_UPDATE, .id = name}, tick(), n);
}

static void blocks(uint32_t n)
{
    PUT(wire_memory_block, {WIRE_MEMORY_HOST, WIRE_MEMORY_ON_HOST}, tick(), n + 1, 1);
}

// These wait for later records of torch's allocator, which never come.
static void driver_blocks(uint32_t n)
{
    PUT(wire_memory_block, {WIRE_MEMORY_DRIVER}, tick(), 1, n % 2);
}

static void collectives(uint32_t n)
{
    PUT(wire_comm_call, {{WIRE_COMM_CALL, .id = name}, tick(), n, 1, n}, .group = 1, .type = -1);
}

static void groups(uint32_t n)
{
    collectives(n);
    PUT(wire_comm_group, {WIRE_COMM_GROUP, .id = name}, tick(), .address = n + 2);
}

static void put_kernel(uint32_t n)
{
    PUT(wire_gpu_kernel,
        .work = {{WIRE_GPU_KERNEL, .id = name}, tick(), tick(), .context = n, n, n});
}

static void waits(uint32_t n)
{
    PUT(wire_gpu_sync, {WIRE_GPU_SYNC}, tick(), tick(), .context = n);
}

static void put_block_of(struct wire_stack stack, uint32_t n)
{
    PUT(wire_heap, {WIRE_HEAP_ALLOCATION}, tick(), n + 1, 1, stack);
}

static void stacks(uint32_t n)
{
    static uint32_t frames[2048];
    for (uint32_t i = 0; !n && i < COUNT_OF(frames); i++)
        frames[i] = add_entry(&(struct wire_frame){.offset = i}, sizeof(struct wire_frame));
    size_t count = COUNT_OF(frames);
    put_block_of((struct wire_stack){frames[n % count], frames[n / count % count]}, n);
}

static void libraries(uint32_t n)
{
    struct wire_frame frame = {
        .code = add_entry(&(struct wire_module){.path = name}, sizeof(struct wire_module))};
    put_block_of((struct wire_stack){.native = add_entry(&frame, sizeof(frame))}, n);
}

static void snapshot(uint32_t n)
{
    (void)n;
    struct wire_snapshot_part part = {.head = {WIRE_SNAPSHOT_PART, .id = sizeof(part.bytes)}};
    put(&part, sizeof(part));
}

// For a watch.
static void burst(uint32_t n)
{
    if (!n)
        PUT(wire_gpu_switch, {WIRE_GPU_SWITCH, .detail = 1}, .time = tick());
    PUT(wire_gpu_call, {WIRE_GPU_LAUNCH}, tick(), tick(), NO_THREAD + n, n);
    put_kernel(n);
    PUT(wire_gpu_switch, {WIRE_GPU_SWITCH}, .time = tick());
}

static void light_marks(uint32_t n)
{
    struct wire_light *light = &shared->light;
    if (!n) {
        wire_read_clocks(&light->time, &light->wall_time);
        light->on_since = light->time;
    }
    wire_light_write(light, (struct wire_light_mark){.end = wire_now(), .optimizer = n % 64});
}

static bool has_unread_blocks(void)
{
    for (size_t i = 0; i < COUNT_OF(shared->claimed); i++)
        if (shared->claimed[i])
            return true;
    return false;
}

/** As a thread does that lives on. */
static void leave_block_unsealed(void)
{
    struct wire_block *open = &shared->blocks[0];
    memcpy(open->records, block.records, sizeof(struct wire_nvtx));
    open->stream = block.stream + 1;
    open->sequence = 0;
    open->length = sizeof(struct wire_nvtx);
    open->capture = capture;
    shared->claimed[0] |= 1;
}

int main(int argc, char **argv)
{
#define KIND(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*write)(uint32_t n);
    } kinds[] = {KIND(streams),
                 KIND(ranges_in_turn),
                 KIND(operators_in_turn),
                 KIND(threads),
                 KIND(open_spans),
                 KIND(stray_ends),
                 KIND(stray_ranges),
                 KIND(gaps),
                 KIND(sites),
                 KIND(names),
                 KIND(shapes),
                 KIND(steps),
                 KIND(long_steps),
                 KIND(optimizers),
                 KIND(blocks),
                 KIND(driver_blocks),
                 KIND(collectives),
                 KIND(groups),
                 {"kernels", put_kernel},
                 KIND(waits),
                 KIND(stacks),
                 KIND(libraries),
                 KIND(snapshot),
                 KIND(burst),
                 KIND(light_marks)};
    size_t kind = 0;
    while (argc == 3 && kind < COUNT_OF(kinds) && strcmp(kinds[kind].name, argv[1]) != 0)
        kind++;
    if (argc != 3 || kind == COUNT_OF(kinds))
        return 2;
    share_memory();
    name = add_entry("name", 4);
    function = add_entry(&(struct wire_function){name, name, 1, 12}, sizeof(struct wire_function));
    puts("ready");
    fflush(stdout);

    for (; shared->reply.phase != WIRE_PHASE_RECORD; usleep(200)) {
        follow_capture();
        follow_phase();
    }
    began = wire_now();
    // A watch asks a burst to stop well before its limit.
    bool heeds_stop = kinds[kind].write != burst && kinds[kind].write != light_marks;
    for (uint32_t n = 0, count = strtoul(argv[2], NULL, 10);
         n < count && !(heeds_stop && shared->request.phase == WIRE_PHASE_STOP); n++)
        kinds[kind].write(n);
    flush();
    while (has_unread_blocks())
        rest();
    if (kinds[kind].write == streams)
        leave_block_unsealed();
    shared->reply.stopped_at = MAX(began, wire_now());
    shared->reply.ending = WIRE_ENDED_BY_EXIT;
    shared->reply.phase = WIRE_PHASE_IDLE;
}
