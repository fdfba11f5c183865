// What the source `net` recorded, added up by TCP connection.
#pragma once

#include "base/table.h"
#include "trace/trace.h"

struct connection {
    uint32_t process;
    const char *ends;
    int64_t sent, received, segments, retransmits;
    int64_t round_trip, least_round_trip; // the last, and the least; 0 if unknown
};

typedef VECTOR(struct connection) connection_list;

struct error *connections_read(const struct trace *trace, connection_list *out);

struct error *connections_table(const struct trace *trace, struct table **out);
