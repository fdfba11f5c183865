// A connection, through the user's ssh, to a copy of this program that it puts on another host.
#pragma once

#include "record/nodes/node_pattern.h"
#include "record/remote/clocks.h"
#include "record/remote/destination.h"
#include "record/remote/frames.h"

struct link {
    const struct destination *destination;
    pid_t ssh; // 0 if it does not run
    int fd;    // does not block
    char token[32];
    struct queue received;
    _Atomic int patience; // seconds of silence after which the host is given up; 0 for no limit
    char system[64];      // the host's C library, for messages
    char name[NODE_NAME_SIZE];
    struct clock_lead lead;
};

/** Starts ssh, which the terminal's signals do not end. Call link_close whatever this returns. */
struct error *link_open(struct link *link, const struct destination *destination);

// These wait. Call them in this order, with SIGPIPE ignored.

/** Until ssh has logged in, and so has no more to ask the user. */
struct error *link_log_in(struct link *link);
struct error *link_start_copy(struct link *link);
struct error *link_measure_clock(struct link *link);
struct error *link_receive(struct link *link, struct frame *frame);

/** Makes those fail at once. From any thread. */
void link_cut(const struct link *link);

void link_close(struct link *link);
