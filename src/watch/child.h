// Runs another gputap command as a child, so that its memory and any crash stay there. Its files
// have no names, so nothing is left of them when the watch is killed.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/json.h"

/** The child's names for the files that it is given. */
#define CHILD_FILE_0 "/proc/self/fd/3"
#define CHILD_FILE_1 "/proc/self/fd/4"

struct child {
    const char *const *words; // from the verb on, ending with NULL
    int files[2];             // -1 for none
    int64_t patience;
    uint64_t most_bytes; // of any file that it writes
    const _Atomic bool *is_cancelled;
    int64_t enough;      // unless 0, it is then asked to finish with what it has, as by Ctrl-C
    int64_t time_to_end; // between the request to end and the kill; 0 for 2 s
    const char *folder;  // that it works in; may be NULL
    /** If set, is called often while it runs, and may signal it: the PID stays the child's. */
    void (*supervise)(void *context, pid_t pid);
    void *context;
    /** If set, takes each line of its standard error as it comes. */
    void (*hear)(void *listener, const char *line);
    void *listener;
};

/** An empty file without a name, or -1. */
int child_new_file(void);

/** Waits for it. If `output` is not NULL, it gets what the child printed, which is JSON. */
struct error *child_run(const struct child *child, json_t **output);
