// Blobs that are worked out from a trace and kept in its file, such as zoom levels.
//
// A blob belongs to the trace as it was opened: these files, in this order, and this part of them.
// Any other trace does not find it. So the ids and times in a blob are simply the trace's own,
// event ids included, and need no mapping. Threads may call all of this at once.
#pragma once

#include "base/bytes.h"
#include "trace/trace.h"

#define DERIVED_MAX_SIZE (16 << 20)

struct derived_key {
    const char *name;
    uint32_t version; // raise it when the blob's layout or meaning changes
    uint64_t index;   // among the blobs of that name
};

/** Adds or replaces a blob. It can be read at once, and waits compressed in memory to be saved. */
struct error *derived_put(const struct trace *trace, struct derived_key key, const void *data,
                          size_t size);

/** Reads nothing from the file. */
bool derived_has(const struct trace *trace, struct derived_key key);

/** Replaces `out` with the blob. A damaged one is not found, as it can be made again. */
struct error *derived_get(const struct trace *trace, struct derived_key key, struct buffer *out,
                          bool *found);

/** Of trace_open_nodes: a blob that belongs to one file alone. It lasts as long as the trace. */
bool derived_of_file(const struct trace *trace, uint32_t file, struct derived_key key,
                     struct scanner *out);

/**
 * Appends the waiting blobs to the trace's first file: all of them or none. Those of a part, or of
 * a trace with an unfinished file, just stay in memory. So do all after a failure, such as a file
 * that cannot be written, which therefore costs only the next opening's time.
 */
struct error *derived_save(const struct trace *trace);
