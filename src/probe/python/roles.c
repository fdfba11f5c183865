#include "probe/python/roles.h"

#include "probe/clock.h"
#include "probe/nvtx/watch.h"
#include "probe/python/batch.h"
#include "probe/python/loss.h"
#include "probe/python/names.h"
#include "probe/steps/marks.h"
#include "probe/torch/observer.h"

#define MAX_OPEN_CALLS 64
#define MAX_PLACE_DEPTH 128

// Functions are known by file and name, not by object: torch.compile runs rewritten copies, and
// vLLM binds its step method once, at start.
static const struct role roles[] = {
    {"/torch/nn/modules/module.py", "_wrapped_call_impl", NULL, ROLE_MODULE_CALL, 0, 0, NULL},

    {"/torch/optim/optimizer.py", "wrapper", "Optimizer.step", ROLE_UPDATE, ROLE_FIRST_OF_ARGS, 0,
     NULL},
    // torch.compile in torch 2.1 strips the wrapper above from torch's own optimizers.
    {"/torch/optim/optimizer.py", "_use_grad", "Optimizer.step", ROLE_UPDATE, 0, 0, NULL},
    {"/amp/grad_scaler.py", "step", "GradScaler.step", ROLE_UPDATE, 1, WIRE_UPDATE_BY_SCALER, NULL},
    {"/fsdp/sharded_grad_scaler.py", "step", "GradScaler.step", ROLE_UPDATE, 1,
     WIRE_UPDATE_BY_SCALER, NULL},
    {"/deepspeed/runtime/engine.py", "_take_model_step", "DeepSpeedEngine._take_model_step",
     ROLE_UPDATE, 0, 0, NULL},
    {"/megatron/core/optimizer/optimizer.py", "step", "MegatronOptimizer.step", ROLE_UPDATE, 0, 0,
     NULL},
    {"/torch/autograd/profiler.py", "__exit__", NULL, ROLE_RANGE_END, ROLE_NO_ARGUMENT, 0, NULL},

    {"/torch/autograd/__init__.py", "backward", NULL, ROLE_BACKWARD, 0, 0, NULL},
    {"/deepspeed/runtime/engine.py", "backward", NULL, ROLE_BACKWARD, 1, 0, NULL},
    {"/amp/grad_scaler.py", "scale", NULL, ROLE_SCALE, 1, 0, NULL},
    {"/fsdp/sharded_grad_scaler.py", "scale", NULL, ROLE_SCALE, 1, 0, NULL},
    {"/deepspeed/runtime/engine.py", "scale", NULL, ROLE_SCALE, 1, 0, NULL},
    {"/megatron/core/optimizer/optimizer.py", "scale_loss", NULL, ROLE_SCALE, 1, 0, NULL},

    {"/torch/nn/utils/clip_grad.py", "clip_grad_norm_", NULL, ROLE_GRADIENT_NORM, 0, 0, NULL},
    {"/torch/nn/utils/clip_grad.py", "_get_total_norm", NULL, ROLE_GRADIENT_NORM, 0, 0, NULL},
    {"/fsdp/fully_sharded_data_parallel.py", "clip_grad_norm_", NULL, ROLE_GRADIENT_NORM, 0, 0,
     NULL},

    // `argument` is the last that is read.
    {"/nvtx/nvtx.py", "__enter__", NULL, ROLE_NVTX, 0, WATCH_ENTER, NULL},
    {"/nvtx/nvtx.py", "__exit__", NULL, ROLE_NVTX, 0, WATCH_EXIT, NULL},
    {"/nvtx/nvtx.py", "push_range", NULL, ROLE_NVTX, 2, WATCH_PUSH, NULL},
    {"/nvtx/nvtx.py", "pop_range", NULL, ROLE_NVTX, 0, WATCH_POP, NULL},
    {"/nvtx/nvtx.py", "mark", NULL, ROLE_NVTX, 2, WATCH_MARK, NULL},
    {"/torch/cuda/nvtx.py", "range_push", NULL, ROLE_NVTX, 0, WATCH_TORCH_PUSH, NULL},
    {"/torch/cuda/nvtx.py", "range_pop", NULL, ROLE_NVTX, ROLE_NO_ARGUMENT, WATCH_TORCH_POP, NULL},
    {"/torch/cuda/nvtx.py", "mark", NULL, ROLE_NVTX, 0, WATCH_TORCH_MARK, NULL},
    // With no tool every range has the same id, so none can be paired with its end.
    {"/nvtx/nvtx.py", "start_range", NULL, ROLE_NVTX, 2, WATCH_MARK, NULL},
    {"/torch/cuda/nvtx.py", "range_start", NULL, ROLE_NVTX, 0, WATCH_TORCH_MARK, NULL},

    {"/vllm/v1/core/sched/scheduler.py", "update_from_output", NULL, ROLE_BATCH, 1, 0,
     batch_of_vllm},
    {"/vllm/v1/engine/core.py", "step", "vLLM EngineCore.step", ROLE_ENTRY, 0, 0, NULL},
    {"/vllm/v1/engine/core.py", "step_with_batch_queue", "vLLM EngineCore.step_with_batch_queue",
     ROLE_ENTRY, 0, 0, NULL},
    {"/vllm/v1/worker/gpu_worker.py", "execute_model", "vLLM Worker.execute_model", ROLE_ENTRY, 1,
     WIRE_ENTRY_MAY_CONTINUE, batch_of_vllm},
    {"/vllm/v1/worker/gpu_worker.py", "sample_tokens", "vLLM Worker.sample_tokens", ROLE_ENTRY, 0,
     WIRE_ENTRY_CONTINUES, NULL},
    {"/vllm/engine/llm_engine.py", "step", "vLLM LLMEngine.step", ROLE_ENTRY, 0, 0, NULL},
    {"/vllm/engine/async_llm_engine.py", "step_async", "vLLM _AsyncLLMEngine.step_async",
     ROLE_ENTRY, 0, 0, NULL},
    {"/vllm/worker/worker_base.py", "execute_model", "vLLM Worker.execute_model", ROLE_ENTRY, 0, 0,
     NULL},
    {"/sglang/srt/managers/scheduler.py", "run_batch", "SGLang Scheduler.run_batch", ROLE_ENTRY, 1,
     0, batch_of_sglang},
};

/** The outermost call of its kind: those inside it are part of it. */
struct open_call {
    const struct role *role;
    py_thread *thread;
    py_frame *frame;
    int64_t start; // 0 if unseen
    uint64_t optimizer;
    bool had_backward;
};

/** A stack, outermost frame last. */
struct place {
    unsigned depth;
    struct {
        py_object *code;
        int32_t offset;
    } frames[MAX_PLACE_DEPTH];
};

unsigned roles_open_count;
static struct open_call open_calls[MAX_OPEN_CALLS];
static _Atomic bool in_update;
static struct place last_update_place;

static bool awaits_origin;

static bool has_user_entry;
static struct step_entry user_entry;
static const struct role user_role = {.label = user_entry.label, .kind = ROLE_ENTRY};

void roles_set_entry(const struct step_entry *entry)
{
    has_user_entry = entry;
    if (entry)
        user_entry = *entry;
}

void roles_reset(const struct step_entry *entry)
{
    roles_set_entry(entry);
    roles_open_count = last_update_place.depth = 0;
    in_update = awaits_origin = false;
    loss_reset();
}

void roles_await_origin(void)
{
    awaits_origin = true;
}

static bool ends_with(const char *text, const char *end)
{
    size_t length = strlen(text), end_length = strlen(end);
    return length >= end_length && strcmp(text + length - end_length, end) == 0;
}

static bool has_argument(py_object *code, const struct role *role)
{
    int count = FIELD(int, code, py.layout.code_argument_count);
    if (role->argument == ROLE_FIRST_OF_ARGS)
        return code_takes_only_args(code);
    return count > role->argument + (role->kind == ROLE_BACKWARD && role->argument == 0);
}

const struct role *roles_of(py_object *code)
{
    const char *file = py_text(FIELD(py_object *, code, py.layout.code_file));
    const char *function = py_text(FIELD(py_object *, code, py.layout.code_name));
    if (has_user_entry && FIELD(int, code, py.layout.code_first_line) == user_entry.first_line &&
        strcmp(function, user_entry.function) == 0 && strcmp(file, user_entry.file) == 0)
        return &user_role;
    for (const struct role *role = roles; role < roles + sizeof(roles) / sizeof(*roles); role++)
        if (strcmp(function, role->function) == 0 && ends_with(file, role->file) &&
            has_argument(code, role))
            return has_user_entry && role->kind == ROLE_ENTRY ? NULL : role;
    return NULL;
}

const struct role *roles_next_entry(const struct role *role)
{
    for (role = role ? role + 1 : roles; role < roles + sizeof(roles) / sizeof(*roles); role++)
        if (role->kind == ROLE_ENTRY)
            return role;
    return NULL;
}

bool roles_matter(const struct role *role)
{
    return role && (role->kind != ROLE_MODULE_CALL || awaits_origin);
}

py_object *roles_argument(const struct role *role, py_frame *frame)
{
    return role->argument == ROLE_FIRST_OF_ARGS ? frame_first_of_args(frame)
                                                : frame_argument(frame, role->argument);
}

/** On any thread if `thread` is NULL. */
static struct open_call *find_open(enum role_kind kind, py_thread *thread)
{
    for (struct open_call *call = open_calls; call < open_calls + roles_open_count; call++)
        if (call->role->kind == kind && (!thread || call->thread == thread))
            return call;
    return NULL;
}

static void close_call(struct open_call *call)
{
    *call = open_calls[--roles_open_count];
    in_update = find_open(ROLE_UPDATE, NULL);
}

/** Whether the training loop has come round since the last update, judging by both stacks. */
static bool has_looped(py_frame *frame)
{
    static struct place now;
    for (now.depth = 0; frame && now.depth < MAX_PLACE_DEPTH; frame = frame_caller(frame)) {
        now.frames[now.depth].code = frame_code(frame);
        now.frames[now.depth++].offset = frame_offset(frame);
    }
    bool looped = false;
    unsigned mine = now.depth, theirs = last_update_place.depth;
    while (mine-- && theirs-- && now.frames[mine].code == last_update_place.frames[theirs].code) {
        int32_t advance = now.frames[mine].offset - last_update_place.frames[theirs].offset;
        if (advance) {
            looped = advance < 0;
            break;
        }
    }
    last_update_place = now;
    return looped;
}

static void begin_backward(const struct role *role, py_frame *frame)
{
    // An optimizer with a closure, such as L-BFGS, tries many points; the first is the loss.
    struct open_call *update = find_open(ROLE_UPDATE, NULL);
    if (update && update->had_backward)
        return;
    if (update)
        update->had_backward = true;
    py_object *gradients = role->argument == 0 ? frame_argument(frame, 1) : PY_NONE;
    loss_at_backward(roles_argument(role, frame), gradients);
}

/** In the observer's place, counts the range that Optimizer.step's wrapper opens. */
static void end_range(py_frame *owner)
{
    const struct role *role =
        owner && observer_is_redundant() ? names_function(frame_code(owner))->role : NULL;
    if (role && role->kind == ROLE_UPDATE && role->argument == ROLE_FIRST_OF_ARGS)
        marks_update_range();
}

void roles_enter(const struct role *role, py_thread *thread, py_frame *frame, bool seen_start)
{
    if (role->kind == ROLE_RANGE_END)
        return end_range(seen_start ? frame_caller(frame) : NULL);
    if (awaits_origin && (role->kind == ROLE_MODULE_CALL || role->kind == ROLE_BACKWARD)) {
        awaits_origin = false;
        marks_origin();
    }
    if (role->read_batch && seen_start)
        role->read_batch(roles_argument(role, frame));
    if (role->kind == ROLE_NVTX && seen_start)
        nvtx_watch(role->flags, frame);
    // Autograd's own threads run the backward passes that are nested in another.
    py_thread *nesting_thread = role->kind == ROLE_BACKWARD ? NULL : thread;
    if (role->kind == ROLE_MODULE_CALL || role->kind == ROLE_BATCH || role->kind == ROLE_NVTX ||
        find_open(role->kind, nesting_thread) || roles_open_count == MAX_OPEN_CALLS)
        return;
    open_calls[roles_open_count++] = (struct open_call){
        .role = role,
        .thread = thread,
        .frame = frame,
        .start = seen_start ? clock_now() : 0,
        .optimizer = role->kind == ROLE_UPDATE ? (uintptr_t)roles_argument(role, frame) : 0,
    };
    if (role->kind == ROLE_UPDATE)
        in_update = true;
    else if (role->kind == ROLE_BACKWARD && seen_start)
        begin_backward(role, frame);
    else if (role->kind == ROLE_SCALE && seen_start)
        loss_before_scaling(roles_argument(role, frame));
}

void roles_leave(py_frame *frame, py_object *result)
{
    struct open_call *call = open_calls;
    while (call < open_calls + roles_open_count && call->frame != frame)
        call++;
    if (call == open_calls + roles_open_count)
        return;

    // Reading a tensor may let other threads run, and move the open calls about.
    struct open_call ended = *call;
    close_call(call);
    const struct role *role = ended.role;
    if (role->kind == ROLE_ENTRY && ended.start)
        marks_entry(role->label, ended.start, role->flags);
    else if (role->kind == ROLE_UPDATE)
        marks_update(role->label, ended.optimizer,
                     role->flags | (has_looped(frame_caller(frame)) ? WIRE_UPDATE_LOOPED : 0));
    else if (role->kind == ROLE_SCALE && ended.start)
        loss_after_scaling(result);
    else if (role->kind == ROLE_GRADIENT_NORM)
        loss_gradient_norm(result);
}

void roles_forget_thread(py_thread *thread)
{
    for (unsigned i = roles_open_count; i--;)
        if (open_calls[i].thread == thread)
            close_call(&open_calls[i]);
}

bool roles_in_update(void)
{
    return in_update;
}
