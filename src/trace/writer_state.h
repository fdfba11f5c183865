// What writer.c, which handles events and the file, shares with writer_records.c.
#pragma once

#include "base/intern.h"
#include "trace/event_codec.h"
#include "trace/sink.h"
#include "trace/writer.h"

/** Events that wait for a chunk. */
struct lane {
    VECTOR(struct event) events;
};

/** A process that is in the file only once something is said to have happened in it. */
struct listing {
    uint32_t id_in_file;  // or NOT_LISTED
    struct buffer record; // until then, without its id
};

struct trace_writer {
    struct sink sink;
    struct error *failure; // once set, events are only counted
    uint64_t lost, lost_when_flushed;
    struct buffer lost_reason;

    bool (*diversion)(void *context, const struct event *event);
    void *diversion_context;

    struct event_codec codec;
    VECTOR(struct lane) lanes;
    size_t lane_capacity; // of all lanes, in events

    struct interner texts, symbols, frames, args;
    struct buffer dictionary; // records not yet written
    // Metadata holds copies of its args, so that it can be written without the dictionary.
    struct buffer args_contents;
    VECTOR(size_t) args_ends;

    bool lists_lazily;
    VECTOR(struct listing) listings; // by process, if so
    uint32_t listed_count;

    uint32_t host_count, process_count, track_count;
    struct buffer metadata; // all records, for a rewrite after a full disk
    size_t metadata_written;

    struct map last_words; // a hash of the latest record on each process and source

    struct buffer record;  // the one being made
    struct ledger *ledger; // if set, it takes the records
};

/** Keeps the first failure. Accepts NULL. */
void writer_fail(struct trace_writer *writer, struct error *error);

/** Adds a metadata record that tells of writer->lost. */
void writer_record_lost(struct trace_writer *writer);

/** Adds writer->record, which the caller has made. */
void writer_add_metadata(struct trace_writer *writer, enum metadata_tag tag);

// A list of arguments, as it is encoded.
struct scanner writer_args_bytes(const struct trace_writer *writer, uint32_t id);
uint32_t writer_define_args(struct trace_writer *writer, struct scanner bytes);

// ledger.c
#define FLEETING_BIT (UINT32_C(1) << 31) // in the id of such arguments
void ledger_keep(struct ledger *ledger, bool is_metadata, unsigned tag,
                 const struct buffer *record);
uint32_t ledger_keep_fleeting(struct ledger *ledger, const struct buffer *record);
struct scanner ledger_fleeting_bytes(const struct ledger *ledger, uint32_t id);
