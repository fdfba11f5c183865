// A trace as the timeline page asks for it. docs/internals/api.md defines the answers, which are
// appended to `out` as JSON. Times are nanoseconds from the trace's origin. Threads may share a
// timeline; it must be closed before its trace.
#pragma once

#include <stdatomic.h>

#include "base/bytes.h"
#include "base/table.h"
#include "trace/trace.h"

#define TILE_BUCKET_BITS 8
#define TILE_MAX_LEVEL 52

/** No time on the timeline lies further from 0, so that their sums and differences fit. */
#define TIMELINE_LIMIT ((INT64_C(1) << 60) * 2 - 1)

struct timeline;

/** Told what share of the work is done; false cancels it. A zeroed one is not told. */
struct timeline_progress {
    bool (*report)(void *context, double done);
    void *context;
};

/** Works out the zoom levels for derived_save, unless the trace has them. */
struct error *timeline_derive(const struct trace *trace, struct timeline_progress progress);

/** Reads every event twice, unless the trace's files hold their zoom levels. */
struct error *timeline_open(const struct trace *trace, struct timeline_progress progress,
                            struct timeline **out);

/** Accepts NULL. */
void timeline_close(struct timeline *timeline);
DEFINE_SCOPED(timeline, timeline_close)

/** Ids from the layout. NULL stands for all lanes. */
struct lane_list {
    const uint32_t *items;
    size_t count;
};

struct time_range {
    int64_t from, to;
};

/** Orders events; a lane or row of -1 comes before all others. */
struct position {
    int64_t time, lane, row;
};

// These fail with ERROR_USAGE for a lane, level or index that does not exist.
struct error *timeline_layout(struct timeline *timeline, struct buffer *out);
struct error *timeline_tile(struct timeline *timeline, int64_t level, int64_t index,
                            struct lane_list lanes, struct buffer *out);
struct error *timeline_arrows(struct timeline *timeline, struct time_range range,
                              struct lane_list lanes, struct buffer *out);

struct error *timeline_search(struct timeline *timeline, const char *text, struct position from,
                              struct buffer *out);

/** Reads every event in the area, until *abandoned, which may be NULL. */
struct error *timeline_area(struct timeline *timeline, struct time_range range,
                            struct lane_list lanes, const atomic_bool *abandoned,
                            struct table **out);

/** ERROR_NOT_FOUND if no event of that row is `within` reach. */
struct error *timeline_event(struct timeline *timeline, struct position at, int64_t within,
                             struct buffer *out);

/**
 * Appends `,"request":answer` for each answer of a static page, until they would take more than
 * `budget` bytes after deflate. The layout and timeline/packed are added in any case.
 */
struct error *timeline_pack(struct timeline *timeline, size_t budget, struct buffer *out);
