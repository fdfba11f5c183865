// What the probe tells the recorder about each source.
#include <stdarg.h>
#include <stdio.h>

#include "probe/probe.h"

void probe_report(enum wire_source source, enum wire_source_state state, const char *reason, ...)
{
    struct wire_source_status *status = &probe_shared->reply.sources[source];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(status->reason, sizeof(status->reason), reason, arguments);
    va_end(arguments);
    atomic_store(&status->state, state);
}

void probe_report_on(enum wire_source source)
{
    probe_report(source, WIRE_SOURCE_ON, "%s", "");
}

void probe_report_version(enum wire_source source, const char *version)
{
    struct wire_source_status *status = &probe_shared->reply.sources[source];
    snprintf(status->version, sizeof(status->version), "%s", version);
}

void probe_report_dropped(enum wire_source source, uint64_t count)
{
    atomic_fetch_add_explicit(&probe_shared->reply.sources[source].dropped, count,
                              memory_order_relaxed);
}
