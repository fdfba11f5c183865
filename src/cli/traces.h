// What the verbs that read traces share.
#pragma once

#include "base/bytes.h"
#include "cli/cli.h"
#include "trace/trace.h"

#define TRACE_HELP                                                                                 \
    "Each TRACE is a .tap file, PyTorch's JSON (plain or gzip), an Nsight Systems .sqlite\n"       \
    "file, or a folder of them; all are read as one trace.\n"

/** Opens the operands, argv[optind] onward. */
struct error *cli_open_traces(int argc, char **argv, struct trace **out);

/** Tells stderr what was wrong with the imported files. */
void cli_tell_repairs(const struct trace *trace);

/** Tells stderr if events are missing, for the verbs whose output has no place to say so. */
void cli_warn_if_partial(const struct trace *trace);

/** The terminal's width, or 0 if stdout is not one. */
size_t cli_terminal_width(void);

struct error *cli_print(const struct buffer *text);
