// A reader as the server sees it. Nothing that it sends or writes is trusted.
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "console/reports/stored_file.h"

struct reader {
    const struct workspace *workspace;
    pid_t pid; // 0 unless it runs
    int socket;
};

/** Kills it, if it runs. */
void scoped_reader(struct reader *reader);

/**
 * Runs a reader until it has done its work, or is ready to serve. `order` is as in reader.h, less
 * the limits. ERROR_FORMAT if it fails, dies or takes too long, for which the files are to blame.
 */
struct error *reader_start(const struct workspace *workspace, const char *mode, json_t *order,
                           struct tending tending, struct reader *reader);

struct question {
    const char *target, *body;
    int64_t patience;
    const atomic_bool *is_abandoned;
    bool was_ignored; // set if the reader died, or did not answer in time
};

/** Threads may ask at once. */
struct error *reader_ask(const struct reader *reader, struct question *question,
                         struct buffer *answer);
