#include "analysis/calls/roles.h"

#include <string.h>

#include "base/words.h"

static enum role role_of_function(const struct symbol *symbol)
{
    static const struct {
        const char *file, *name; // how the path ends; the name without its class
        enum role role;
    } functions[] = {
        {"torch/utils/data/dataloader.py", "__next__", ROLE_INPUT},
        {"torch/utils/data/dataloader.py", "__iter__", ROLE_INPUT}, // starts the workers
        {"torch/serialization.py", "save", ROLE_CHECKPOINT},
        {"checkpoint/state_dict_saver.py", "save", ROLE_CHECKPOINT},
        {"checkpoint/state_dict_saver.py", "async_save", ROLE_CHECKPOINT},
        {"checkpoint/state_dict_saver.py", "save_state_dict", ROLE_CHECKPOINT},
        {"safetensors/torch.py", "save_file", ROLE_CHECKPOINT},
        {"", "save_checkpoint", ROLE_CHECKPOINT},
        {"", "_save_checkpoint", ROLE_CHECKPOINT},
        {"", "save_pretrained", ROLE_CHECKPOINT},
        {"torch/_dynamo/convert_frame.py", "_compile", ROLE_COMPILE},
        // The backward graph is compiled later, by its first pass.
        {"torch/_dynamo/backends/common.py", "_wrapped_bw_compiler", ROLE_COMPILE},
        {"triton/compiler/compiler.py", "compile", ROLE_COMPILE},
    };
    const char *dot = strrchr(symbol->name, '.');
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (strcmp(dot ? dot + 1 : symbol->name, functions[i].name) == 0 &&
            ends_with(symbol->file, functions[i].file))
            return functions[i].role;
    return ROLE_NONE;
}

static enum role role_of_range(const char *name)
{
    if (starts_with(name, "enumerate(DataLoader)#"))
        return ROLE_INPUT;
    if (STARTS_WITH(name, "gloo:", "mpi:"))
        return ROLE_COLLECTIVE;
    return ends_with(name, "(dynamo_timed)") ? ROLE_COMPILE : ROLE_NONE;
}

bool operator_communicates(const char *name)
{
    return STARTS_WITH(name, "gloo:", "nccl:", "mpi:", "c10d::", "_c10d_functional::");
}

bool operator_evaluates_backward(const char *name)
{
    return starts_with(name, "autograd::engine::evaluate_function");
}

static enum role role_of_api_call(const char *name)
{
    if (CONTAINS(name, "Synchronize"))
        return ROLE_SYNC;
    if (CONTAINS(name, "Async"))
        return ROLE_NONE;
    if (CONTAINS(name, "Memcpy", "Memset"))
        return CONTAINS(name, "Graph") ? ROLE_NONE : ROLE_SYNC;
    bool allocates = CONTAINS(name, "Malloc", "Free", "HostAlloc", "MemAlloc", "MemCreate",
                              "MemRelease", "MemMap", "MemUnmap", "HostRegister");
    return allocates ? ROLE_ALLOCATION : ROLE_NONE;
}

enum role role_of(const struct symbol *symbol, enum event_kind kind)
{
    switch (kind) {
    case EVENT_GC:
        return ROLE_GC;
    case EVENT_PYTHON:
        return role_of_function(symbol);
    case EVENT_OPERATOR:
    case EVENT_RANGE:
        return role_of_range(symbol->name);
    case EVENT_RUNTIME_API:
    case EVENT_DRIVER_API:
        return role_of_api_call(symbol->name);
    default:
        return ROLE_NONE;
    }
}
