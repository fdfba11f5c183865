// What the files of a session's host share.
#pragma once

#include "base/lock.h"
#include "cli/session/host.h"
#include "record/session/server.h"

/** How the last capture went, until a caller has been told. */
struct session_outcome {
    bool is_untold, wants_summary, ended_with_job;
    session_words traces;
    struct error *error;
    char note[sizeof((struct capture_result){0}.note)];
};

struct session_host {
    const struct capture_request *request;
    struct launched *launched;
    struct session_server *server;
    struct buffer command;
    int64_t started;

    pthread_mutex_t turn; // one start, stop or shutdown at a time
    pthread_t recorder;
    bool has_recorder; // to be joined

    pthread_mutex_t lock; // for the rest
    pthread_cond_t changed;
    enum session_state state;
    bool has_begun; // the capture, or its wait for steps or a range
    _Atomic bool is_stopped;
    _Atomic size_t trace_count;
    struct session_outcome outcome;
};

void session_outcome_clear(struct session_outcome *outcome);

// These need the turn.

/** Returns once the capture is on, or waits for its time, or is over. */
struct error *session_capture_start(struct session_host *host,
                                    const struct session_request *request);

/** Returns once no capture runs, and whether one did. */
bool session_capture_finish(struct session_host *host, bool stops);
