// The file under a writer: a header, then whole chunks.
#pragma once

#include "trace/index.h"

struct sink {
    int fd;
    struct buffer *memory; // if set, it takes the bytes in the file's place
    char *path;
    uint64_t size; // up to the end of the last whole chunk
    struct chunk_index index;
    struct chunk_builder chunk;
};

/** Takes over `fd` and writes the header. Call sink_free whatever this returns. */
struct error *sink_open(struct sink *sink, int fd, const char *path);

/** Likewise, but appends to `memory`. */
struct error *sink_open_memory(struct sink *sink, struct buffer *memory, const char *path);

/** Likewise, but goes on after a file's last whole chunk. For an `fd` of -1, it reports errno. */
struct error *sink_reopen(struct sink *sink, int fd, const char *path);

/** Seals sink->chunk and writes it. */
struct error *sink_write_chunk(struct sink *sink);

/** Writes a chunk that was sealed elsewhere. */
struct error *sink_write_sealed(struct sink *sink, const struct chunk_header *header,
                                const void *chunk);

/** Writes whole records, in as many chunks of `type` as they need. */
struct error *sink_write_records(struct sink *sink, enum chunk_type type, struct scanner records);

struct error *sink_write_end(struct sink *sink);

/**
 * Steps back over a half-written chunk, and over whole ones until at most `size` bytes or no
 * chunks are left. Adds the events in them to *lost. False if the file cannot seek.
 */
bool sink_give_back(struct sink *sink, uint64_t size, uint64_t *lost);

/** Cuts off whatever follows the last whole chunk. */
struct error *sink_trim(struct sink *sink);

struct error *sink_close(struct sink *sink);
void sink_free(struct sink *sink);
