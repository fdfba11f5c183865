// Our end of wire/launch.h: the socket at which starting processes report.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

struct door {
    char name[48]; // for WIRE_SESSION_VARIABLE
    int listener, bell;
    VECTOR(struct pollfd) polled; // those two, then callers that have yet to speak
};

/** A process that waits for door_answer. */
struct caller {
    pid_t pid;
    int socket;
    int memory; // the receiver's to close; -1 if none came
};

/** Close it also after an error. */
struct error *door_open(struct door *door);
void door_close(struct door *door);

/** Waits for that long at most. False if nobody has reported yet. */
bool door_next(struct door *door, int patience_ms, struct caller *out);

void door_answer(const struct caller *caller, bool traces_forks);

/** From any thread: door_next waits no more. */
void door_ring(const struct door *door);
