// A part of a trace is a trace that reads the same files and leaves some of their events out. Its
// processes and tracks are numbered anew; symbols, event ids, times and `origin` are the whole's.
// docs/reference/commands.md says what happens at its edges.
#pragma once

#include "trace/trace.h"

enum edge_kind {
    EDGE_OFFSET,      // value: nanoseconds from the origin
    EDGE_PERCENT,     // value
    EDGE_CLOCK,       // instant
    EDGE_AGO,         // instant
    EDGE_TIME_OF_DAY, // text, whose day depends on the trace
};

struct part_edge {
    const char *text; // NULL if there is no such edge
    enum edge_kind kind;
    double value;
    int64_t instant; // since 1970
};

static inline struct part_edge part_edge_at(int64_t instant)
{
    return (struct part_edge){"the time asked for", EDGE_CLOCK, 0, instant};
}

/** Which part is wanted. A zeroed request is for everything. It points to the texts it was given.
 */
struct part_request {
    struct part_edge from, to;
    const char *ranks; // such as 0-3,7
    const char *pids;  // likewise
    int64_t began;     // if not 0, only a process that began then
    uint32_t without;  // a bit for each of part_sources
    struct stated_peak peak;
};

/** Takes in one option, named without its dashes: as PART_HELP lists them. */
struct error *part_request_set(struct part_request *request, const char *option, const char *text);

/** Takes in an edge under another name than --from or --to. */
struct error *part_edge_parse(const char *option, const char *text, struct part_edge *edge);

/** Makes both edges instants, for a recording that lasts from the one instant to the other. */
void part_request_fix(struct part_request *request, int64_t start, int64_t end);

/**
 * Replaces the whole *trace with its part, which closes the whole when it is closed itself.
 * ERROR_NOT_FOUND if the trace lacks a rank or the part is empty; *trace then stays.
 */
struct error *trace_take_part(struct trace **trace, const struct part_request *request);

/** The same for a whole that outlives its part. *out is NULL if the request is for everything. */
struct error *trace_borrow_part(const struct trace *whole, const struct part_request *request,
                                struct trace **out);

/** When a process of a store began, in nanoseconds since 1970; else 0. */
int64_t process_began(const struct trace *trace, const struct trace_process *process);

/** Two runs of `watch` may work out that time a little differently. */
#define BEGAN_TOLERANCE INT64_C(2000000000)
bool process_began_at(const struct trace *trace, const struct trace_process *process, int64_t time);

/** Visits the process's events that ended before the part began. `visit` fails for want of memory.
 */
struct error *part_visit_earlier(const struct trace *part, uint32_t process, uint64_t kinds,
                                 bool (*visit)(void *context, const struct event *event),
                                 void *context);
