// What the verbs that read traces share.
#pragma once

#include "base/bytes.h"
#include "cli/cli.h"
#include "import/progress.h"
#include "trace/part.h"

#define TRACE_HELP                                                                                 \
    "Each TRACE is a .tap file, PyTorch's JSON (plain or gzip), an Nsight Systems .sqlite\n"       \
    "file, a memory snapshot's pickle, or a folder of them; all are read as one trace.\n"          \
    "So is the store of 'gputap watch'.\n"

#define PART_HELP                                                                                  \
    "to read only a part:\n"                                                                       \
    "  --from TIME, --to TIME  from the start of the recording: 250us, 500ms, 2s or 25%\n"         \
    "                          or by the clock: 03:00, 3am, '2026-12-30 03:00', yesterday, -1h\n"  \
    "  --percent N             the first N%\n"                                                     \
    "  --ranks LIST            such as 0-3,7\n"                                                    \
    "  --pid LIST              such as 4242,4250\n"                                                \
    "  --without SOURCES       any of gpu, torch, pystack, steps, nvtx, memory, dcgm, rdma,\n"     \
    "                          net, cpu, shapes, snapshot, comm, osrt, heap, host_memory\n"        \
    "each GPU's peaks, for MFU and the roofline, in place of those that gputap knows:\n"           \
    "  --peak-tflops N, --peak-gbps N\n\n"

/** Like cli_next_option, but takes the options of PART_HELP into *part and passes over them. */
struct error *cli_next_trace_option(int argc, char **argv, const char *letters,
                                    const struct option *options, struct part_request *part,
                                    int *option);

/** Whether the operands, argv[optind] onward, are one store. */
bool cli_names_store(int argc, char **argv);

/** If the operands are the folder of an incident with two captures, replaces them by those. */
void cli_expand_incident(int *argc, char ***argv);

/** Opens that part of the operands, argv[optind] onward, as one trace even if they are several
 * runs. */
struct error *cli_open_traces(int argc, char **argv, const struct part_request *part,
                              struct trace **out);

/** Opens all of the operands, where `progress` takes the place of the line on the terminal. */
struct error *cli_open_whole(int argc, char **argv, struct import_progress *progress,
                             struct trace **out);

/** Tells stderr what is amiss with the operands: files passed over, repairs and repeated ranks. */
void cli_tell_of_operands(const struct trace *trace);

/** Tells stderr what was wrong with the imported files. */
void cli_tell_repairs(const struct trace *trace);

/** Tells stderr of a failure to prepare a file for viewing, which loses nothing, and frees it. */
void cli_tell_unprepared(struct error *failure);

/** Tells stderr if events are missing, for the verbs whose output has no place to say so. */
void cli_warn_if_partial(const struct trace *trace);

/** After reading a store: tells stderr if damaged events were passed over. */
void cli_tell_damage_met(const struct trace *trace);

/** For evidence, names the command that judges it: other commands would show no fault. */
void cli_point_to_diagnosis(const struct trace *trace, char *const *paths, size_t count);
