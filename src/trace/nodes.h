// Opens the files that several nodes sent, none of which is believed about where it is from.
#pragma once

#include "trace/trace.h"

struct node_file {
    const char *node, *path;
};

/**
 * Like trace_open, but every host in a file gets its node's name, no two files share a process,
 * and of the blobs only memos are found. A file that is cut short is named among the repairs.
 */
struct error *trace_open_nodes(const struct node_file *files, size_t count, struct trace **out);

/** Names among the repairs a node that sent nothing of use. */
struct error *trace_note_absent_node(struct trace *trace, const char *node, const char *reason);

/** What a process is judged within: the node that sent it, so that no other node's file matters. */
struct trace_node {
    uint32_t first_process, end_process;
    int64_t start, end;
};

/** The whole trace, unless that is from trace_open_nodes. */
struct trace_node trace_node_of(const struct trace *trace, uint32_t process);

/** Checks every chunk of events against its checksum, which decodes none. */
struct error *trace_verify(const struct trace *trace);
