// Sets of event kinds.
#pragma once

#include <string.h>

#include "trace/model.h"

#define ALL_KINDS (KIND_BIT(EVENT_KIND_COUNT) - 1)
/** What a timeline shows. A snapshot and the heap have views of their own. */
#define TIMELINE_KINDS (ALL_KINDS & ~KIND_BIT(EVENT_SNAPSHOT) & ~KIND_BIT(EVENT_HEAP))
#define PYTHON_KINDS                                                                               \
    (KIND_BIT(EVENT_PYTHON) | KIND_BIT(EVENT_C_CALL) | KIND_BIT(EVENT_MODULE) | KIND_BIT(EVENT_GC))
#define OPERATOR_KINDS (KIND_BIT(EVENT_OPERATOR) | KIND_BIT(EVENT_RANGE))
#define API_KINDS (KIND_BIT(EVENT_RUNTIME_API) | KIND_BIT(EVENT_DRIVER_API))
#define GPU_WORK_KINDS (KIND_BIT(EVENT_KERNEL) | KIND_BIT(EVENT_COPY) | KIND_BIT(EVENT_SET))

/** What an API call with the same link has launched. */
#define LAUNCHED_KINDS (GPU_WORK_KINDS | KIND_BIT(EVENT_SYNC))

/** As users see them. */
extern const char *const event_kind_names[EVENT_KIND_COUNT];

/** For drawing, which tells a sampled frame that is not Python's by its having no line. */
static inline const char *drawn_kind_name(enum event_kind kind, const struct symbol *symbol)
{
    if (kind != EVENT_FRAME || symbol->line)
        return event_kind_names[kind];
    return strcmp(symbol->file, "[kernel]") == 0 ? "kernel_frame" : "native_frame";
}

static inline bool event_is(const struct event *event, uint64_t kinds)
{
    return KIND_BIT(event->kind) & kinds;
}
