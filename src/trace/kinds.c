#include "trace/kinds.h"

const char *const event_kind_names[EVENT_KIND_COUNT] = {
    [EVENT_PYTHON] = "function",   [EVENT_C_CALL] = "builtin",
    [EVENT_MODULE] = "module",     [EVENT_GC] = "gc",
    [EVENT_OPERATOR] = "operator", [EVENT_RANGE] = "range",
    [EVENT_STEP] = "step",         [EVENT_RUNTIME_API] = "runtime",
    [EVENT_DRIVER_API] = "driver", [EVENT_KERNEL] = "kernel",
    [EVENT_COPY] = "copy",         [EVENT_SET] = "set",
    [EVENT_SYNC] = "sync",         [EVENT_COLLECTIVE] = "collective",
    [EVENT_MARK] = "mark",         [EVENT_COUNTER] = "counter",
    [EVENT_FLOW] = "flow",         [EVENT_SAMPLE] = "sample",
    [EVENT_OBSERVED] = "observed", [EVENT_ALLOCATION] = "allocation",
    [EVENT_GAP] = "gap",           [EVENT_SNAPSHOT] = "snapshot",
    [EVENT_FRAME] = "frame",       [EVENT_OS_CALL] = "os_call",
    [EVENT_HEAP] = "heap",
};
