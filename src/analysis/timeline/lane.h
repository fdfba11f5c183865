// A lane, and what is known of it without reading its events. Its times count from the origin of
// its own trace, which is one file of several if there are several.
#pragma once

#include <pthread.h>

#include "analysis/timeline/timeline.h"
#include "base/map.h"
#include "trace/cursor.h"

#define MAX_ROWS 1024
#define BLOCK_EVENTS 4096 // and those that start at the same instant as the last
#define BLOCKS_PER_NAME_LIST 8

// Stored: a change needs a new STORED_VERSION.
/** Samples are drawn as the frames that they share. */
#define DRAWN_KINDS (TIMELINE_KINDS & ~KIND_BIT(EVENT_SAMPLE))

enum lane_type {
    LANE_STEPS,
    LANE_GAPS,
    LANE_THREAD,
    LANE_STREAM,
    LANE_ANNOTATIONS,
    LANE_MARKERS,
    LANE_COUNTER, // series: its symbol
    LANE_MEMORY,  // the allocations of all of a process's tracks; series: see below
    LANE_FLOWS,   // never shown
    LANE_TYPE_COUNT,
};

/** What ties events to each other. */
enum key_type {
    KEY_LINK,
    KEY_SEQUENCE,
    KEY_TYPE_COUNT,
};

/** An event in its lane. */
struct span {
    int64_t start, end;
    union {
        int64_t value;
        double reading; // of a counter
    };
    uint64_t link;
    uint32_t name; // in its lane
    uint32_t args, site, stack;
    int32_t parent; // the innermost span around it, in its block; UNKNOWN for none
    uint16_t row;
    uint8_t kind, flags;
};

struct lane_name {
    int64_t id; // a symbol, or the number of a step
    uint64_t count;
    uint8_t kind;
    bool communicates;
};

struct name_count {
    uint32_t name, count;
};

struct carried_span {
    int64_t start, end;
    uint32_t row;
};

/** The events that start from `start` until the next block does: the unit that is loaded. */
struct block {
    int64_t start;
    uint32_t rows;                       // that its spans reach
    double reading;                      // of a counter, before the block
    VECTOR(struct carried_span) carried; // began earlier and are still open, in reading order
    VECTOR(struct name_count) names;     // by name; see name_list_of

    struct {
        uint64_t low, high; // 0 for none
    } keys[KEY_TYPE_COUNT];
    struct loaded_block *loaded; // under the timeline's lock
};

/** Some thousands of a level's slices, as one derived blob. */
struct page {
    int64_t start, end;
    uint64_t blob;
};

struct level {
    int bits; // a bucket is 2^bits ns
    VECTOR(struct page) pages;
};

struct lane {
    const struct trace *trace;
    enum lane_type type;
    uint32_t track, series;
    uint32_t rows;
    uint64_t events, too_deep;
    int64_t end;
    double low, high;               // of a counter
    VECTOR(struct lane_name) names; // the rarest first
    struct map name_ids;            // by name_key
    VECTOR(struct block) blocks;    // at least one
    VECTOR(struct level) levels;    // the finest first

    // Its place in the timeline.
    uint32_t id, process;
    int64_t offset; // from its times to the timeline's
    bool idle;
    pthread_mutex_t loading;
};

struct lanes {
    VECTOR(struct lane) all;
};

void lane_free(struct lane *lane);
void lanes_free(struct lanes *lanes);

static inline void scoped_lanes(struct lanes *lanes)
{
    lanes_free(lanes);
}

/** The block whose names are those of this one too, and of its neighbours. */
static inline size_t name_list_of(size_t block)
{
    return block - block % BLOCKS_PER_NAME_LIST;
}

static inline int64_t timeline_clamp(int64_t time)
{
    return MAX(MIN(time, TIMELINE_LIMIT), -TIMELINE_LIMIT);
}

/** A time of the timeline as the lane counts it. */
static inline int64_t lane_time(const struct lane *lane, int64_t time)
{
    return time_add(time, -lane->offset);
}

// A memory lane's series is this times its allocator, plus 0 for the host or a GPU's number + 1.
#define MEMORY_SERIES_DEVICES 65536
#define MEMORY_SERIES_RESERVED (1 << 24) // added for a second lane of the same events

static inline int32_t lane_memory_device(const struct lane *lane)
{
    return (int32_t)(lane->series % MEMORY_SERIES_DEVICES) - 1;
}

static inline bool lane_is_reserved(const struct lane *lane)
{
    return lane->type == LANE_MEMORY && lane->series & MEMORY_SERIES_RESERVED;
}

/** What lane_series_of gives for the lane's events. */
static inline uint32_t lane_event_series(const struct lane *lane)
{
    return lane->series - (lane_is_reserved(lane) ? MEMORY_SERIES_RESERVED : 0);
}

static inline bool lane_is_counter(const struct lane *lane)
{
    return lane->type == LANE_COUNTER || lane->type == LANE_MEMORY;
}

static inline const struct trace_track *lane_track(const struct lane *lane)
{
    return &lane->trace->tracks.items[lane->track];
}

static inline uint64_t name_key(int64_t id, enum event_kind kind)
{
    return (uint64_t)id << 6 | kind;
}

static inline int64_t name_id_of(const struct event *event)
{
    return event->kind == EVENT_STEP ? event->value : event->symbol;
}

/** A wait in libc is its caller's own time, as in the reports. */
static inline bool span_takes_self_time(const struct span *span)
{
    return span->kind != EVENT_OS_CALL;
}

/** 0 for none. */
static inline uint64_t span_key(const struct span *span, enum key_type type)
{
    if (type == KEY_SEQUENCE)
        return span->kind == EVENT_OPERATOR ? span->value : 0;
    uint64_t linked = API_KINDS | LAUNCHED_KINDS | KIND_BIT(EVENT_FLOW);
    return KIND_BIT(span->kind) & linked ? span->link : 0;
}

enum lane_type lane_type_of(enum track_type track, enum event_kind kind);
uint32_t lane_series_of(const struct trace *trace, const struct event *event);

/** All events of the lane, and those of other series of its type. */
struct selection lane_selection(const struct lane *lane);

/** Indexes and classifies lane->names. False when out of memory. */
MUST_USE bool lane_index_names(struct lane *lane);

/** The name as users see it, which may lie in `scratch`. */
const char *lane_name_text(const struct lane *lane, uint32_t name, struct buffer *scratch);

const char *lane_name_kind(const struct lane *lane, uint32_t name);

/** Of a kernel, as the tables show it, in `scratch`. NULL for other names. */
const char *lane_short_name(const struct lane *lane, uint32_t name, struct buffer *scratch);

/** Its symbol; the empty one for a step. */
const struct symbol *lane_name_symbol(const struct lane *lane, uint32_t name);
