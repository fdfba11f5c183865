// `gputap reader`: the child that opens a record's files, which the server itself never parses.
// It runs in a workspace that holds them and READER_ORDER. Its stdin is a socket to the server, and
// it ends when that closes.
#pragma once

#include <stdint.h>

#include "base/error.h"

// No input's name starts with a dot.

/** {kind, name, memory, disk, files: [{node, path}], absent: [{node, reason}]} */
#define READER_ORDER ".order"
#define READER_COMPLAINT ".stderr"
#define READER_REPORT ".report"
#define READER_BRIEF ".brief" // {verdict, conclusion, culprits} of a diagnosis, else {}
#define READER_TRACE ".all.tap"

/** Writes the report and its brief; and the trace, if that had to be converted. */
#define READER_MERGE "merge"

/** Writes the trace. */
#define READER_COPY "copy"

/**
 * Sends a byte once it is ready. Each message from the server is then a route with its query, a
 * NUL and a body, and carries a socket for the answer. Closing that cancels the question.
 */
#define READER_SERVE "serve"
#define MOST_QUESTION_BYTES (128 << 10)

/** The answer follows, or the error's message. */
struct answer_head {
    uint32_t is_error, code;
    uint64_t size;
};

struct error *reader_run(const char *mode);
