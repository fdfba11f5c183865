// The name of a process's host, for a column that shows only where it tells processes apart.
#pragma once

#include <string.h>

#include "base/table.h"
#include "trace/trace.h"

static inline struct cell cell_host_if_several(const struct trace *trace, uint32_t process)
{
    const char *own = trace->hosts.items[trace->processes.items[process].host].name;
    VECTOR_EACH (host, &trace->hosts)
        if (strcmp(host->name, own) != 0)
            return cell_text(own);
    return cell_null();
}
