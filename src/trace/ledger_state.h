// What a ledger holds, for its relays: records as the writer made them.
#pragma once

#include "trace/ledger.h"
#include "trace/writer_state.h"

/** Records by id, from 1. */
struct record_table {
    struct buffer bytes;
    VECTOR(size_t) ends;
};

/** The last word on a process, track, device or source. */
struct kept_record {
    unsigned tag;
    uint64_t key;        // among those of its process and tag
    uint64_t changed_at; // by the ledger's count of changes
    struct buffer bytes; // without the ids that a file has its own of, and without `dropped`
    uint64_t dropped, claimed;
};

struct kept_process {
    VECTOR(struct kept_record) records; // its own comes first
};

struct kept_track {
    struct track_owner owner;
    uint32_t index; // among its process's records
};

struct ledger {
    struct trace_writer *writer;
    struct buffer unused_file;
    struct record_table texts, symbols, frames, fleeting;
    struct kept_record host, anchor;
    struct map processes; // a struct kept_process *, by id
    struct map tracks;    // a struct kept_track, by id
    uint64_t changes, claimed_losses;
};

struct scanner record_table_get(const struct record_table *table, uint32_t id);

/** NULL if it is forgotten. */
struct kept_process *ledger_process(const struct ledger *ledger, uint32_t id);
const struct kept_record *ledger_track(const struct ledger *ledger, uint32_t id);
