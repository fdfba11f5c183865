// Prometheus's text format.
#pragma once

#include "base/bytes.h"

/** What comes before a metric's samples. `type` is counter, gauge or histogram. */
static inline void metric_describe(struct buffer *out, const char *name, const char *type,
                                   const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/** A whole metric of one sample, without labels. */
static inline void metric_write(struct buffer *out, const char *name, const char *type,
                                const char *help, uint64_t value)
{
    metric_describe(out, name, type, help);
    buffer_printf(out, "%s %llu\n", name, (unsigned long long)value);
}
