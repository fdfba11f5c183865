// A hidden folder beside the traces. Nodes that see it learn there when the command has ended, and
// leave what they have to say.
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/words.h"

struct board {
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
    char folder[PATH_MAX]; // empty if there is none
    word_list traces;      // the last of each node
    size_t nodes;          // that reported
    bool has_failure, ended_job;
};

/** In the part of the pattern's folder that is the same on all nodes. */
struct error *board_open(struct board *board, const char *pattern, const char *token);

/** Tells the nodes to finish, waits for them, and repeats what they said. */
void board_collect(struct board *board, const _Atomic bool *interrupted);

/** Removes the folder. */
void scoped_board(struct board *board);

struct report_slip {
    char path[PATH_MAX];  // empty if the node does not see the board
    char claim[PATH_MAX]; // on its name
    bool has_namesake;    // which came first
};

/** A node's side. If it sees the board, its standard error goes there until board_leave. */
void board_enter(const char *folder, struct report_slip *slip);
bool board_job_runs(const char *folder);
void board_leave(const struct report_slip *slip, bool has_failed, bool ended_job);
