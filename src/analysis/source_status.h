// How each source of a process fared.
#pragma once

#include <string.h>

#include "trace/trace.h"

static inline const char *source_status_name(enum source_status status)
{
    static const char *const names[] = {
        [SOURCE_RECORDED] = "recorded", [SOURCE_OFF] = "off", [SOURCE_UNAVAILABLE] = "unavailable"};
    return names[status];
}

/** NULL if the trace does not mention it. */
static inline const struct trace_source *source_of(const struct trace *trace, uint32_t process,
                                                   const char *name)
{
    VECTOR_EACH (id, &trace->parts.items[process].sources)
        if (strcmp(trace->sources.items[*id].name, name) == 0)
            return &trace->sources.items[*id];
    return NULL;
}
