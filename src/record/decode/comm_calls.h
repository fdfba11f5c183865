// Joins each call of a collective with its group and with gloo's work, into one event.
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "base/vector.h"
#include "record/decode/feed.h"
#include "wire/comm.h"

#define COMM_CALL_PATIENCE SECOND // for a group's description, and for more work of the same call

struct pending_call {
    struct wire_comm_call asked;
    struct wire_comm_group group; // zeroed until it is described
    uint64_t end_serial;
    uint32_t track, works, open_works;
    int64_t start, end; // of its works or, until it has one, of the call
    bool has_returned, is_wrapper;
};

/** Zeroed, with `feed` set, it is empty. */
struct comm_calls {
    struct feed *feed;
    VECTOR(struct pending_call) pending; // by start
    uint64_t written;                    // the number of the first of those
    struct map open; // a record's address -> twice its call's number, + 1 for work
    VECTOR(struct wire_comm_group) groups;
    struct map group_indexes; // by address
};

// In order of time.
void comm_calls_begin(struct comm_calls *calls, const struct wire_comm_call *asked, int64_t time,
                      uint32_t track);
void comm_calls_work(struct comm_calls *calls, const struct wire_comm_span *work, int64_t time,
                     uint32_t track);
void comm_calls_number(struct comm_calls *calls, const struct wire_comm_number *number);
void comm_calls_end(struct comm_calls *calls, const struct wire_comm_span *end, int64_t time);
void comm_calls_group(struct comm_calls *calls, const struct wire_comm_group *group);

/** Writes the calls of which nothing more is expected. */
void comm_calls_write_done(struct comm_calls *calls, int64_t now);

void comm_calls_write_all(struct comm_calls *calls, int64_t end);
void comm_calls_free(struct comm_calls *calls);
