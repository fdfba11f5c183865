// All that is added to a large trace file so that its first view reads no events.
#pragma once

#include <pthread.h>

#include "analysis/summary/overview.h"

/** Starts zeroed. */
struct preparation {
    const struct trace *trace; // NULL if there is nothing to finish
    pthread_t levels;
    struct error *failure;
};

/**
 * Works out the first view's answers, while another thread begins on the timeline's zoom levels.
 * Whatever this puts in the overview, the caller may use too.
 */
void preparation_begin(const struct trace *trace, struct overview *overview,
                       struct preparation *preparation);

/** Appends both to the trace's one file, which stays as it was after a failure. */
struct error *preparation_finish(struct preparation *preparation);

/** All of that, for a file that was just written. */
struct error *prepare_file_for_viewing(const char *path);

/** Adds the memos from which a report of this file and other nodes' is made without its events. */
struct error *prepare_file_for_merging(const char *path);
