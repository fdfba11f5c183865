#include "analysis/calls/layers.h"

#include "analysis/analysis.h"
#include "analysis/calls/waits.h"
#include "analysis/places.h"
#include "base/words.h"

enum layer layer_of(const struct symbol *symbol, enum event_kind kind, bool uses_gpu)
{
    switch (kind) {
    case EVENT_PYTHON:
        return is_written_by_user(symbol) ? LAYER_OWN_PYTHON : LAYER_LIBRARY_PYTHON;
    case EVENT_MODULE:
        return LAYER_LIBRARY_PYTHON;
    case EVENT_C_CALL:
        // A GPU's backward pass runs on another thread, for which the caller waits.
        if (uses_gpu && strstr(symbol->name, "run_backward"))
            return LAYER_BLOCKED;
        return is_blocking_builtin(symbol->name) ? LAYER_BLOCKED : LAYER_BUILTINS;
    case EVENT_GC:
        return LAYER_GC;
    case EVENT_OPERATOR:
        return role_of(symbol, kind) == ROLE_INPUT ? LAYER_RANGES : LAYER_OPERATORS;
    case EVENT_RANGE:
        return starts_with(symbol->name, "aten::") ? LAYER_OPERATORS : LAYER_RANGES;
    default:
        return role_of(symbol, kind) == ROLE_SYNC ? LAYER_GPU_WAIT : LAYER_GPU_API;
    }
}
