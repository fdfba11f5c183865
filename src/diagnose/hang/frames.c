#include "diagnose/hang/frames.h"

#include <inttypes.h>
#include <xxhash.h>

#include "analysis/places.h"
#include "base/words.h"

#define DEEPEST_STACK 2048 // of a deeper one, the outer frames are passed over

#define EACH_FRAME(symbol, trace, stack)                                                           \
    for (uint32_t at_ = (stack), left_ = DEEPEST_STACK; at_ && left_--;                            \
         at_ = (trace)->frames.items[at_].caller)                                                  \
        for (const struct symbol *symbol =                                                         \
                 &(trace)->symbols.items[(trace)->frames.items[at_].symbol];                       \
             symbol; (symbol) = NULL)

/** Matches a frame whose file holds `file`, and whose name holds `name`. */
struct mark {
    const char *file, *name;
    unsigned traits;
};

static const struct mark python_marks[] = {
    {"/torch/", "", TRAIT_TORCH},
    {"/torch/nn/", "", TRAIT_MODEL},
    {"/torch/optim/", "", TRAIT_MODEL},
    {"/torch/autograd/", "backward", TRAIT_MODEL},
    {"/torch/utils/data/_utils/pin_memory.py", "", TRAIT_HOUSEKEEPING},
    {"/torch/_inductor/compile_worker/", "_read_thread", TRAIT_HOUSEKEEPING},
    {"/torch/distributed/elastic/", "_run", TRAIT_HOUSEKEEPING},
    {"/torch/distributed/distributed_c10d.py", "", TRAIT_COLLECTIVE},
    {"/torch/distributed/rendezvous.py", "", TRAIT_COLLECTIVE},
    {"/torch/distributed/distributed_c10d.py", "destroy_process_group", TRAIT_TEARDOWN},
    {"/threading.py", "_shutdown", TRAIT_TEARDOWN | TRAIT_JOIN},
    {"/threading.py", "join", TRAIT_JOIN},
    {"/concurrent/futures/_base.py", "", TRAIT_JOIN},
    {"/torch/cuda/", "synchronize", TRAIT_GPU_WAIT},
    {"/torch/accelerator/", "synchronize", TRAIT_GPU_WAIT},
    {"/torch/utils/data/dataloader.py", "", TRAIT_LOADER},
    {"/torch/utils/data/_utils/fetch.py", "", TRAIT_FETCH},
    {"/torch/_dynamo/convert_frame.py", "", TRAIT_COMPILER},
    {"/torch/_inductor/compile_fx.py", "compile_fx", TRAIT_COMPILER},
    {"/torch/_inductor/async_compile.py", "", TRAIT_COMPILER},
    {"/torch/utils/cpp_extension.py", "", TRAIT_COMPILER},
    {"/triton/compiler/", "compile", TRAIT_COMPILER},
    {"/torch/serialization.py", "", TRAIT_CHECKPOINT},
    {"/torch/distributed/checkpoint/", "", TRAIT_CHECKPOINT},
    {"/safetensors/", "", TRAIT_CHECKPOINT},
    {"/subprocess.py", "", TRAIT_CHILD_WAIT},
    {"/vllm/v1/engine/core.py", "_process_input_queue", TRAIT_SERVER_LOOP},
    {"/vllm/distributed/device_communicators/shm_broadcast.py", "dequeue", TRAIT_SERVER_LOOP},
    {"/sglang/srt/managers/scheduler.py", "recv_requests", TRAIT_SERVER_LOOP},
};

static const struct mark native_marks[] = {
    {"libtorch", "", TRAIT_TORCH},
    {"libtorch", "Work::wait", TRAIT_COLLECTIVE},
    {"libtorch", "ProcessGroupGloo::runLoop", TRAIT_GLOO_RUNNER},
    {"", "WorkNCCL::", TRAIT_COLLECTIVE},
    {"", "c10d::Reducer::finalize_backward", TRAIT_COLLECTIVE},
    {"", "c10d::broadcast_coalesced", TRAIT_COLLECTIVE},
    {"", "c10d::TCPStore::", TRAIT_COLLECTIVE},
    {"libnccl.so", "", TRAIT_COLLECTIVE},
    {"librccl.so", "", TRAIT_COLLECTIVE},
    {"", "Py_FinalizeEx", TRAIT_TEARDOWN},
    // A group's last reference may go after destroy_process_group's frame has.
    {"libtorch", "::~ProcessGroup", TRAIT_TEARDOWN},
    {"", "StreamSynchronize", TRAIT_GPU_WAIT},
    {"", "DeviceSynchronize", TRAIT_GPU_WAIT},
    {"", "EventSynchronize", TRAIT_GPU_WAIT},
    // Any call may be the one that waits: a copy, an allocation, or a launch into a full queue.
    {"libcuda.so", "", TRAIT_GPU_WAIT},
    {"libamdhip64.so", "", TRAIT_GPU_WAIT},
    {"", "torch::autograd::ReadyQueue::pop", TRAIT_AUTOGRAD_WAIT},
};

static const struct mark request_waits[] = {
    {"/socket.py", "accept", 1},
    {"/socketserver.py", "serve_forever", 1},
    {"/socketserver.py", "handle_request", 1},
    {"/http/server.py", "handle_one_request", 1},
    {"/asyncio/base_events.py", "_run_once", 1},
    {"/asyncio/runners.py", "run", 1}, // uvloop has no Python frames of its own
    {"/uvloop/", "run", 1},
    {"/zmq/", "", 1},
    {"/grpc/", "wait_for_termination", 1},
    {"/grpc/_server.py", "_serve", 1},
    {"/ray/_private/worker.py", "main_loop", 1},
    {"/multiprocessing/connection.py", "accept", 1},
};

/** Waits that take their meaning from their caller. */
static const struct mark plain_waits[] = {
    {"/selectors.py", "select", 1},
    {"/socket.py", "readinto", 1},
    {"/threading.py", "wait", 1},
    {"/grpc/_common.py", "wait", 1},
};

static const struct mark thread_waits[] = {
    {"/threading.py", "wait", 1},
    {"/threading.py", "join", 1},
    {"/threading.py", "_shutdown", 1},
    {"/concurrent/futures/", "", 1},
};

static const struct mark queue_waits[] = {
    {"/queue.py", "get", 1},
};

static unsigned match(const struct symbol *symbol, const struct mark *marks, size_t count)
{
    unsigned traits = 0;
    for (size_t i = 0; i < count; i++)
        if (strstr(symbol->file, marks[i].file) && strstr(symbol->name, marks[i].name))
            traits |= marks[i].traits;
    return traits;
}

#define MATCH(symbol, marks) match(symbol, marks, COUNT_OF(marks))

uint16_t *stack_traits(const struct trace *trace)
{
    SCOPED(memory) int32_t *of_symbol = malloc((trace->symbols.count + 1) * sizeof(*of_symbol));
    uint16_t *traits = of_symbol ? calloc(trace->frames.count + 1, sizeof(*traits)) : NULL;
    if (!traits)
        return NULL;
    memset(of_symbol, UNKNOWN, trace->symbols.count * sizeof(*of_symbol));
    for (size_t stack = 1; stack < trace->frames.count; stack++) {
        struct stack_frame frame = trace->frames.items[stack];
        const struct symbol *symbol = &trace->symbols.items[frame.symbol];
        if (of_symbol[frame.symbol] == UNKNOWN)
            of_symbol[frame.symbol] = symbol->line ? TRAIT_PYTHON | MATCH(symbol, python_marks)
                                                   : MATCH(symbol, native_marks);
        traits[stack] = of_symbol[frame.symbol] | traits[frame.caller];
    }
    return traits;
}

bool stack_awaits_requests(const struct trace *trace, uint32_t stack)
{
    EACH_FRAME(symbol, trace, stack)
    if (symbol->line && !MATCH(symbol, plain_waits))
        return MATCH(symbol, request_waits);
    return false;
}

const struct symbol *stack_python_top(const struct trace *trace, uint32_t stack)
{
    EACH_FRAME(symbol, trace, stack)
    if (symbol->line)
        return symbol;
    return NULL;
}

bool stack_awaits_thread(const struct trace *trace, uint32_t stack)
{
    const struct symbol *top = stack_python_top(trace, stack);
    return top && MATCH(top, thread_waits);
}

bool stack_awaits_queue(const struct trace *trace, uint32_t stack)
{
    EACH_FRAME(symbol, trace, stack)
    if (symbol->line && !MATCH(symbol, plain_waits))
        return MATCH(symbol, queue_waits);
    return false;
}

bool stack_awaits_gradients(const struct trace *trace, uint32_t stack)
{
    EACH_FRAME(symbol, trace, stack)
    if (strstr(symbol->name, "c10d::Reducer::finalize_backward"))
        return true;
    return false;
}

const struct symbol *stack_entry(const struct trace *trace, uint32_t stack)
{
    const struct symbol *entry = NULL;
    EACH_FRAME(symbol, trace, stack)
    if (symbol->line && is_users_code(symbol))
        entry = symbol;
    return entry;
}

size_t stack_python_depth(const struct trace *trace, uint32_t stack)
{
    size_t depth = 0;
    EACH_FRAME(symbol, trace, stack)
    depth += symbol->line != 0;
    return depth;
}

uint32_t stack_place(const struct trace *trace, uint32_t stack)
{
    EACH_FRAME(symbol, trace, stack)
    if (symbol->line && is_users_code(symbol))
        return symbol - trace->symbols.items;
    const struct symbol *top = stack_python_top(trace, stack);
    return top ? top - trace->symbols.items : 0;
}

static bool is_kernel(const struct symbol *symbol)
{
    return strcmp(symbol->file, "[kernel]") == 0;
}

void frame_print(struct buffer *out, const struct symbol *symbol)
{
    if (symbol->line)
        buffer_printf(out, "%s (%s:%" PRIu32 ")", symbol->name, symbol->file, symbol->line);
    else if (is_kernel(symbol))
        buffer_printf(out, "%s [kernel]", symbol->name);
    else if (*symbol->file)
        buffer_printf(out, "%s [%s]", symbol->name, basename(symbol->file));
    else
        buffer_text(out, symbol->name);
}

const char *stack_location(const struct trace *trace, uint32_t stack, struct buffer *scratch)
{
    uint32_t place = stack_place(trace, stack);
    if (place)
        return place_in_full(&trace->symbols.items[place], scratch);
    scratch->size = 0;
    EACH_FRAME(symbol, trace, stack)
    if (!scratch->size && !is_kernel(symbol) && !strstr(symbol->file, "/libc."))
        frame_print(scratch, symbol);
    return buffer_string(scratch);
}

uint64_t stack_likeness(const struct trace *trace, uint32_t stack)
{
    bool has_python = stack_python_top(trace, stack);
    uint64_t hash = 0;
    EACH_FRAME(symbol, trace, stack)
    {
        if (has_python ? !symbol->line : is_kernel(symbol))
            continue;
        const char *file = basename(symbol->file);
        hash = XXH3_64bits_withSeed(symbol->name, strlen(symbol->name), hash + symbol->line);
        hash = XXH3_64bits_withSeed(file, strlen(file), hash);
    }
    return hash;
}

struct table *stack_lines(const struct trace *trace, uint32_t stack)
{
    struct table *lines = table_new_list();
    SCOPED(buffer) struct buffer line = {0};
    EACH_FRAME(symbol, trace, stack)
    {
        line.size = 0;
        frame_print(&line, symbol);
        TABLE_ADD(lines, cell_text(buffer_string(&line)));
    }
    return lines;
}
