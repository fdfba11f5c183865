// A trace's collectives, matched across ranks. docs/reference/network.md defines the terms.
#pragma once

#include "trace/collective.h"
#include "trace/trace.h"

/** What was asked for. Texts are the trace's own, or NULL; numbers may be UNKNOWN. */
struct comm_request {
    enum collective_op op;
    const char *backend, *dtype;
    const char *group, *members;
    int64_t group_size, sequence;
    int64_t bytes;
    int64_t input_bytes; // gives `bytes`, if that waits for the group's size
    int64_t peer, tag;
};

/** One rank's part in a collective. */
struct comm_call {
    struct comm_request request;
    uint32_t process;
    uint32_t channel;    // shared by the calls that may be parts of one collective
    uint32_t collective; // an index
    uint32_t site;
    int64_t number; // its sequence number, if the group's ranks agree on those
    int64_t start;
    int64_t duration; // UNKNOWN if its work was not seen whole
    int64_t arrival;  // `start`, corrected for its host's clock
    int64_t wait;     // for the last rank; UNKNOWN if no other was seen
    bool in_graph;
    bool shares_kernel; // with another call, which counts its time
};

struct collective {
    const struct comm_call *calls; // by arrival; the last one came last
    size_t count;
    int64_t bytes;    // the largest of its calls'
    int64_t transfer; // the longest of its calls'; UNKNOWN if they have no duration
    bool is_whole;    // every member of the group was seen
};

struct comm {
    const struct trace *trace;
    VECTOR(struct comm_call) calls;
    VECTOR(struct collective) collectives;
};

/** Fills `comm`, which has its trace and is otherwise zeroed. */
struct error *comm_gather(struct comm *comm);

/** The same, of one job among several. */
struct error *comm_gather_of(struct comm *comm, const uint32_t *processes, size_t count);
void scoped_comm(struct comm *comm);

// The parts of comm_gather.
struct error *comm_read(struct comm *comm, uint32_t process);

/** Sets the calls' numbers. */
MUST_USE bool comm_check_numbers(struct comm *comm);

/** Sets the arrivals of calls that are sorted by channel, process and start. */
MUST_USE bool comm_correct_clocks(struct comm *comm);

/** Whether several processes may say how large their collectives are. Reads no events. */
bool comm_is_comparable(const struct trace *trace);

/** Whether two processes are known to share a host, and so a clock. */
bool comm_same_host(const struct trace *trace, uint32_t a, uint32_t b);

/** With any waiting that could not be told apart. */
static inline int64_t comm_transfer(const struct comm_call *call)
{
    return call->duration - MAX(call->wait, 0);
}

static inline const struct comm_call *collective_last(const struct collective *collective)
{
    return &collective->calls[collective->count - 1];
}

/** The mean wait of the ranks that were there before the last. */
int64_t collective_delay(const struct collective *collective);
