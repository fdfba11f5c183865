// Copies a trace, or some of it, into a new file.
#pragma once

#include "trace/trace.h"
#include "trace/writer.h"

struct clip_window {
    int64_t start, end;
};

/** Sorts the windows and joins those that touch. Returns how many are left. */
size_t clip_windows_join(struct clip_window *windows, size_t count);

bool clip_overlaps(const struct event *event, struct clip_window window);

/** The part of an event that overlaps the window, flagged as open where it was cut. */
struct event clip_cut(struct event event, struct clip_window window);

/** The windows of one process: in order, and apart. */
struct clip_plan {
    VECTOR(struct clip_window) windows;
};

static inline void scoped_clip_plan(struct clip_plan *plan)
{
    vector_free(&plan->windows);
}

/**
 * Copies the .tap file at `path` into `writer`, which must be fresh, keeping of process i what
 * happened in windows[i]. Host spans that straddle an edge are cut and flagged as open. GPU work is
 * kept, whole, if and only if its launch is; work with no launch in the file is kept if it starts
 * in the window and after that stream's first kept work, or if the process has no launches at all.
 * A counter begins with the reading that held at the window's start.
 * The trace's own window becomes the hull of `windows`. A process whose window is empty or missing
 * keeps no events.
 */
struct error *trace_clip(const char *path, const struct clip_window *windows, size_t count,
                         struct trace_writer *writer);

/** The same with several windows for a process. Between them, counters are unknown. */
struct error *trace_clip_by_plans(const char *path, const struct clip_plan *plans, size_t count,
                                  struct trace_writer *writer);

/** Copies all of an open trace, which may be a part, into a fresh writer. Blobs are left behind. */
struct error *trace_copy(const struct trace *trace, struct trace_writer *writer);

#define GRAFT_NOWHERE UINT32_MAX

/** Where the events of one trace go in another. */
struct graft {
    uint32_t process;
    int64_t shift;             // added to their times
    struct clip_window window; // of the shifted times; cuts as for trace_clip
    /** The writer's track for one of the trace's, or GRAFT_NOWHERE. */
    uint32_t (*place_track)(void *context, const struct trace_track *track);
    void *context;
};

/** Adds a trace's events and devices to a process that the writer has. */
struct error *trace_graft(const struct trace *trace, struct trace_writer *writer,
                          const struct graft *graft);
