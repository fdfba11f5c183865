// What the verbs and a session say to each other: one request and one reply on each connection.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "base/vector.h"

#define LONGEST_SESSION_MESSAGE (4 << 20)

/** Once decoded, a NULL follows the last. */
typedef VECTOR(char *) session_words;

enum session_verb {
    SESSION_DESCRIBE,
    SESSION_START,
    SESSION_STOP,
    SESSION_SHUTDOWN,
};

struct session_request {
    enum session_verb verb;
    int signal; // for the job, at a shutdown; 0 for none
    // Of the caller of start:
    const char *folder;
    session_words options, environment;
};

enum session_state {
    SESSION_IDLE,
    SESSION_WAITING, // for a delay, steps to skip or a range
    SESSION_RECORDING,
    SESSION_SAVING,
    SESSION_ENDED,
};

struct session_reply {
    const char *error; // "" for none
    bool is_usage_error;
    enum session_state state;
    pid_t pid; // of the job
    int64_t age;
    size_t trace_count;
    const char *command;
    // Of the capture that has just ended:
    session_words traces;
    const char *note; // may be ""
    bool wants_summary;
};

void session_request_encode(const struct session_request *request, struct buffer *out);
void session_reply_encode(const struct session_reply *reply, struct buffer *out);

/** These fill a zeroed message, whose texts then point into the bytes. */
struct error *session_request_decode(const struct buffer *bytes, struct session_request *request);
struct error *session_reply_decode(const struct buffer *bytes, struct session_reply *reply);

void scoped_session_request(struct session_request *request);
void scoped_session_reply(struct session_reply *reply);

/**
 * A message ends where its sender stops writing. Both are false, with errno set, if the other end
 * fails or the deadline, by clock_now, passes.
 */
bool session_send(int connection, const struct buffer *bytes, int64_t deadline);
bool session_receive(int connection, struct buffer *bytes, int64_t deadline);
