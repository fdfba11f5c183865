// What perfetto.c, which lays events out on tracks, shares with perfetto_packets.c.
#pragma once

#include "base/map.h"
#include "export/output.h"
#include "trace/cursor.h"

struct perfetto {
    const struct trace *trace;
    struct output output;
    int64_t epoch; // the trace's time at which timestamps are 0
    uint64_t last_uuid;
    bool has_packets;
    struct map named; // symbols whose names have been interned
};

/** A run of flow ids. Slices that share an id are joined by an arrow. */
struct flow_ids {
    uint64_t first, count;
};

// Each describes a new track and returns its uuid.
uint64_t perfetto_add_process(struct perfetto *perfetto, int32_t pid, const char *name);
uint64_t perfetto_add_thread(struct perfetto *perfetto, int32_t pid, int32_t tid, const char *name);
uint64_t perfetto_add_track(struct perfetto *perfetto, uint64_t parent, const char *name,
                            bool is_counter);

/** Begins a slice, or writes the instant or counter value that the event is. */
void perfetto_add_event(struct perfetto *perfetto, uint64_t track, const struct event *event,
                        struct flow_ids flows);

/** Ends the track's innermost slice. */
void perfetto_end_slice(struct perfetto *perfetto, uint64_t track, int64_t time);

#define PERFETTO_INSTANT_KINDS                                                                     \
    (KIND_BIT(EVENT_MARK) | KIND_BIT(EVENT_FLOW) | KIND_BIT(EVENT_SAMPLE) |                        \
     KIND_BIT(EVENT_ALLOCATION))
