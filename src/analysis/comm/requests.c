#include "analysis/comm/requests.h"

#include <jansson.h>

#include "abi/torch_types.h"
#include "analysis/flops/operands.h"
#include "base/words.h"

static const struct comm_request unknown = {
    .op = OP_UNKNOWN,
    .group_size = UNKNOWN,
    .sequence = UNKNOWN,
    .bytes = UNKNOWN,
    .input_bytes = UNKNOWN,
    .peer = UNKNOWN,
    .tag = UNKNOWN,
};

static int64_t number_arg(const struct trace *trace, uint32_t args, const char *key)
{
    const struct arg *arg = trace_arg(trace, args, key, ARG_INTEGER);
    return arg ? MAX(arg->integer, UNKNOWN) : UNKNOWN;
}

static int64_t product(int64_t a, int64_t b)
{
    int64_t result;
    return a < 0 || b < 0 || __builtin_mul_overflow(a, b, &result) ? UNKNOWN : result;
}

static const struct torch_type *type_named(const char *name)
{
    for (unsigned number = 0; name && number < TORCH_TYPE_LIMIT; number++) {
        const struct torch_type *type = torch_type_of(number);
        if (type && (strcmp(name, type->name) == 0 || strcmp(name, type->spelling) == 0))
            return type;
    }
    return NULL;
}

static enum comm_mention read_recorded(const struct trace *trace, const struct event *span,
                                       struct comm_request *request)
{
    request->backend = trace_text_arg(trace, span->args, "backend");
    request->group = trace_text_arg(trace, span->args, "group");
    request->members = trace_text_arg(trace, span->args, "members");
    request->dtype = trace_text_arg(trace, span->args, "dtype");
    request->group_size = number_arg(trace, span->args, "group_size");
    request->peer = number_arg(trace, span->args, "peer");
    request->tag = number_arg(trace, span->args, "tag");
    request->sequence = (int64_t)span->link > 0 ? (int64_t)span->link : UNKNOWN;
    request->bytes = span->value > 0 ? span->value : request->op == OP_BARRIER ? 0 : UNKNOWN;
    bool is_work = strcmp(trace_text_arg(trace, span->args, "span") ?: "", "work") == 0;
    return is_work ? MENTION_WORK : MENTION_LAUNCH;
}

/** What torch.profiler puts on record_param_comms, and on the kernels under it. */
static bool read_profiled(const struct trace *trace, uint32_t args, struct comm_request *request)
{
    enum collective_op op = collective_op_of(trace_text_arg(trace, args, "Collective name") ?: "");
    if (op == OP_UNKNOWN)
        return false;
    request->op = op;
    request->group = trace_text_arg(trace, args, "Process Group Name");
    request->members = trace_text_arg(trace, args, "Process Group Ranks");
    if (request->members && strcmp(request->members, "[]") == 0) // they are not evenly spaced
        request->members = request->group;
    request->group_size = number_arg(trace, args, "Group size");
    if (collective_has_peer(op))
        request->peer = number_arg(trace, args, op == OP_SEND ? "Dst Rank" : "Src Rank");
    else
        request->sequence = number_arg(trace, args, "Seq");
    const struct torch_type *type = type_named(trace_text_arg(trace, args, "dtype"));
    int64_t size = type ? type->size : UNKNOWN;
    request->dtype = type && op != OP_BARRIER ? type->brief : NULL;
    request->bytes = collective_size(op, product(number_arg(trace, args, "In msg nelems"), size),
                                     product(number_arg(trace, args, "Out msg nelems"), size),
                                     request->group_size);
    return true;
}

/** From the shapes of the tensors among inputs `first` to before `end`. */
static void read_shapes(const struct trace *trace, uint32_t args, size_t first, size_t end,
                        struct comm_request *request)
{
    struct signature signature = signature_of(trace, args);
    json_auto_t *shapes = json_loads(signature.dims, 0, NULL);
    json_auto_t *types = json_loads(signature.types, 0, NULL);
    int64_t total = UNKNOWN;
    for (size_t i = first; i < MIN(end, json_array_size(shapes)); i++) {
        const struct torch_type *type = type_named(json_string_value(json_array_get(types, i)));
        const json_t *shape = json_array_get(shapes, i);
        int64_t bytes = type ? type->size : UNKNOWN;
        for (size_t j = 0; j < json_array_size(shape); j++)
            bytes = product(bytes, json_integer_value(json_array_get(shape, j)));
        if (bytes == UNKNOWN || __builtin_add_overflow(MAX(total, 0), bytes, &total))
            return;
        request->dtype = type->brief;
    }
    request->input_bytes = total;
    request->bytes = collective_size(request->op, total, UNKNOWN, UNKNOWN);
}

bool span_may_communicate(const char *name)
{
    return STARTS_WITH(name, "record_param_comms", "nccl:", "gloo:", "vllm::all_reduce",
                       "vllm::all_gather", "vllm::reduce_scatter", "_C_custom_ar::all_reduce");
}

enum comm_mention request_of_span(const struct trace *trace, const struct event *span,
                                  struct comm_request *out)
{
    const char *name = trace->symbols.items[span->symbol].name;
    *out = unknown;
    out->op = collective_op_of(name);
    if (span->kind == EVENT_COLLECTIVE)
        return read_recorded(trace, span, out);
    if (read_profiled(trace, span->args, out))
        return MENTION_LAUNCH;
    if (out->op == OP_UNKNOWN || trace->tracks.items[span->track].type != TRACK_THREAD)
        return MENTION_NONE;
    if (STARTS_WITH(name, "gloo:", "nccl:")) {
        out->backend = *name == 'g' ? "gloo" : "nccl";
        read_shapes(trace, span->args, 0, SIZE_MAX, out);
        return *name == 'g' ? MENTION_WORK : MENTION_OUTLINE;
    }
    size_t input = starts_with(name, "_C_custom_ar::") ? 1 : 0;
    read_shapes(trace, span->args, input, input + 1, out);
    return MENTION_LAUNCH;
}

/** vLLM's kernels are cross_device_reduce_1stage<TYPE, GPUS> and the like. */
static int64_t gpus_of_custom_kernel(const char *name)
{
    const char *arguments = strchr(name, '<'), *comma = arguments ? strchr(arguments, ',') : NULL;
    if (!comma)
        return UNKNOWN;
    return strtol(comma + 1 + strspn(comma + 1, " (int)"), NULL, 10) ?: UNKNOWN;
}

struct comm_request request_of_kernel(const struct trace *trace, const struct event *kernel,
                                      const char *function)
{
    struct comm_request request = unknown;
    request.op = collective_op_of(function);
    if (CONTAINS(function, "nccl", "rccl", "msccl")) {
        request.backend = "nccl";
    } else if (CONTAINS(function, "cross_device_reduce")) {
        request.backend = "custom";
        request.group_size = gpus_of_custom_kernel(trace->symbols.items[kernel->symbol].name);
    }
    read_profiled(trace, kernel->args, &request);
    return request;
}

bool comm_is_comparable(const struct trace *trace)
{
    if (trace->processes.count < 2)
        return false;
    VECTOR_EACH (parts, &trace->parts)
        if (parts->kinds & KIND_BIT(EVENT_COLLECTIVE))
            return true;
    for (uint32_t args = 0; args < trace->args.count; args++)
        if (trace_text_arg(trace, args, "Collective name"))
            return true;
    return false;
}
