// Where an open trace's events lie: what the files of the reader share.
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "trace/chunk.h"
#include "trace/times.h"
#include "trace/trace.h"

/** A file's own ids become the trace's by adding its first of each; symbols, by a table. */
struct trace_file {
    char *path;
    int held_fd; // -1 unless the file may be deleted or replaced while the trace is open
    dev_t device;
    ino_t inode;
    VECTOR(const char *) texts;
    VECTOR(uint32_t) symbols;
    VECTOR(uint32_t) frames; // from id 1; only in a store, whose segments share most stacks
    uint32_t first_host, first_process, first_track;
    uint32_t frame_base, frame_count, args_base, args_count;
    struct trace_window window; // on the trace's clock, once that is aligned
    struct trace_window extent; // of a node's file: the window that a trace of it alone has
    int64_t wall_lead;          // the sum of those read so far
    bool complete;
    uint64_t lost;
    uint64_t fingerprint;
};

struct file_identity {
    dev_t device;
    ino_t inode;
};

struct chunk_place {
    struct chunk_header header;
    uint64_t offset;
    uint32_t file;
    uint32_t track; // in the whole trace
    int64_t shift;  // from its host's clock to the trace's
};

static inline int64_t chunk_start(const struct chunk_place *place)
{
    return time_add(place->header.start, place->shift);
}

static inline int64_t chunk_end(const struct chunk_place *place)
{
    return time_add(place->header.end, place->shift);
}

struct trace_storage {
    VECTOR(struct trace_file) files;
    VECTOR(struct file_identity) origins;
    int adopted_fd;
    bool is_outline;
    bool is_of_nodes; // see trace_open_nodes
    bool writes_memos;
    uint64_t memo_build;
    bool is_joined;                    // files share processes and tracks
    VECTOR(struct chunk_place) chunks; // of events, by track and then as written
    size_t *first_chunk;               // by track, and one more
    VECTOR(void *) blocks;             // that texts and args point into
    VECTOR(const char *) texts;
    struct interner text_ids, symbol_ids, device_ids, source_ids;
    struct map frame_ids;                      // of a store, while opening
    VECTOR(struct chunk_place) derived_chunks; // of the first file or all nodes', while opening
    _Atomic uint32_t damaged_file; // of a store: 1 + a file in which a cursor passed over a chunk
};

/** Replaces an item, or adds the next. */
#define PUT(vector, id, item)                                                                      \
    ((id) < (vector)->count ? ((vector)->items[id] = (item), true) : vector_push(vector, item))

/** A trace without files. NULL when out of memory. */
struct trace *trace_new(void);

/** Makes the trace readable, once all its files are added and on one clock. */
struct error *trace_finish(struct trace *trace);

/** A copy that lasts as long as the trace. NULL when out of memory. */
const char *trace_keep_text(struct trace *trace, const char *text);

/** A repair of a whole file. */
struct error *trace_note_repair(struct trace *trace, const char *file, const char *kind,
                                const char *description);

/** Opens a trace's file for reading. */
struct error *trace_file_open(const char *path, int *fd);

/** Adds a file's definitions and chunks, with its times as they are. */
struct error *trace_add_file(struct trace *trace, const char *path);

/** Adds the records of a dictionary or metadata chunk of the last file. */
struct error *trace_add_records(struct trace *trace, struct chunk_reader *chunk);

/** Reads the chunk at `offset`, which must be the one that the index describes. */
struct error *read_indexed_chunk(struct chunk_reader *chunk, int fd, const char *path,
                                 uint64_t offset, const struct chunk_header *expected);

/** Finds the blobs that belong to the trace, once all its files are added. */
struct error *derived_open(struct trace *trace);

/** Accepts NULL. */
void derived_close(struct derived_store *store);

/** Puts all files on one clock. */
struct error *trace_align(struct trace *trace);

/** The hull of what the trace's processes recorded. */
struct trace_window trace_find_window(const struct trace *trace);

/** Lists the tracks, devices and sources of each process in its parts. False when out of memory. */
bool trace_group_by_process(struct trace *trace);

/** The id that the storage knows a track by, which differs in a part. */
uint32_t stored_track(const struct trace *trace, uint32_t track);

/** All the events that one chunk of the track has in the trace. */
struct cursor *cursor_open_chunk(const struct trace *trace, uint32_t track,
                                 const struct chunk_place *place);
