// What chrome.c, which lays out the file, shares with chrome_events.c.
#pragma once

#include "base/map.h"
#include "export/output.h"
#include "trace/cursor.h"

/** Where a viewer draws a track. */
struct chrome_row {
    int64_t pid, tid;
};

struct chrome {
    const struct trace *trace;
    struct output output;
    int64_t epoch;           // the trace's time at which ts is 0
    struct chrome_row *rows; // by track
    char **args_texts;       // by args id, once made
    uint64_t last_id;        // of operators and Python calls
    bool has_events;
};

/** Starts the next object in traceEvents, up to its last common member. */
void chrome_begin_event(struct chrome *chrome, const char *phase, struct chrome_row row,
                        int64_t time);

/** Appends `,"key":value` for each argument. */
void chrome_print_args(struct chrome *chrome, uint32_t args);

/** Writes the events of a process. `ordinal` counts the processes written before it. */
struct error *chrome_write_events(struct chrome *chrome, uint32_t process, uint32_t ordinal);
