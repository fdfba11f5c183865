// Writes a trace in another tool's format.
#pragma once

#include "analysis/flame/stacks.h"

#define FIRST_MADE_UP_ID (1 << 22) // above any that Linux gives a process or a thread

struct export_request {
    int fd;               // of an empty file or a pipe; the exporter closes it
    const char *file;     // the name that the file has while it is written; NULL for a pipe
    const char *path;     // for messages, and for its suffix
    int32_t rank;         // the only one to write, or UNKNOWN for all processes
    enum measure measure; // of folded stacks, and the one that pprof shows first
};

static inline bool export_takes(struct export_request request, const struct trace_process *process)
{
    return request.rank == UNKNOWN || process->rank == request.rank;
}

/** The symbol that names an event. A sample goes by its innermost frame. */
static inline uint32_t export_name_of(const struct trace *trace, const struct event *event)
{
    bool by_stack = event->kind == EVENT_SAMPLE && !*trace->symbols.items[event->symbol].name;
    return by_stack ? trace->frames.items[event->stack].symbol : event->symbol;
}

// The first four are gzipped if the path ends in .gz; pprof always is.
struct error *export_chrome(const struct trace *trace, struct export_request request);
struct error *export_perfetto(const struct trace *trace, struct export_request request);
struct error *export_folded(const struct trace *trace, struct export_request request);
struct error *export_snapshot(const struct trace *trace, struct export_request request);
struct error *export_pprof(const struct trace *trace, struct export_request request);
struct error *export_sqlite(const struct trace *trace, struct export_request request);

/** Only that measure of one process of a store, as profile servers want it. */
struct error *export_watched_pprof(const struct trace *trace, uint32_t process,
                                   struct export_request request, uint64_t *samples);
