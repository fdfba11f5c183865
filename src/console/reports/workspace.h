// A folder in the replica's cache, which holds copies of one record's files for a reader.
#pragma once

#include <limits.h>

#include "console/console.h"

struct workspace {
    struct console *console;
    int fd; // of the folder, whose lock tells other replicas that it is in use
    char path[PATH_MAX];
    uint64_t bytes; // that it counts for
};

uint64_t cache_limit(const struct console *console);

/** What the open workspaces count for. */
uint64_t cache_used(void);

/** It counts for `bytes`. ERROR_BUSY if they do not fit now, unless it `may_exceed` the limit. */
struct error *workspace_open(struct console *console, uint64_t bytes, bool may_exceed,
                             struct workspace **out);

/** Deletes it. Accepts NULL. */
void workspace_close(struct workspace *workspace);
DEFINE_SCOPED(workspace, workspace_close)

/** A file that a reader wrote. ERROR_NOT_FOUND if there is no such plain file. */
struct error *workspace_open_output(const struct workspace *workspace, const char *name, int *fd,
                                    uint64_t *size);

/** Deletes the workspaces of servers that were killed. */
void workspaces_sweep(const struct console *console);
