// Writes a .tap file. Everything passed in is copied; a NULL text is "". Text that is not UTF-8 is
// repaired. Adding never fails at the call: the first failure is kept for trace_writer_close, and
// events that could not be stored are counted in the file as dropped.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "trace/model.h"

struct trace_writer;

/** Takes over `fd`, which may be a pipe. `path` is for messages. */
struct error *trace_writer_open(int fd, const char *path, struct trace_writer **out);

/** Appends the file's bytes to `memory`, which the caller may empty. Ends by being abandoned. */
struct error *trace_writer_open_memory(struct buffer *memory, const char *path,
                                       struct trace_writer **out);

// Equal contents get the same id.
uint32_t trace_writer_symbol(struct trace_writer *writer, const struct symbol *symbol);
uint32_t trace_writer_stack(struct trace_writer *writer, struct stack_frame frame);
uint32_t trace_writer_args(struct trace_writer *writer, const struct arg *args, size_t count);

/**
 * For one event or process that is added at once, with values that may never recur, such as a loss.
 * A capture that rotates for days does not remember them.
 */
uint32_t trace_writer_fleeting_args(struct trace_writer *writer, const struct arg *args,
                                    size_t count);

uint32_t trace_writer_host(struct trace_writer *writer, const struct trace_host *host);
uint32_t trace_writer_process(struct trace_writer *writer, const struct trace_process *process);
uint32_t trace_writer_track(struct trace_writer *writer, const struct trace_track *track);
void trace_writer_anchor(struct trace_writer *writer, const struct trace_anchor *anchor);
void trace_writer_repair(struct trace_writer *writer, const struct trace_repair *repair);
void trace_writer_category(struct trace_writer *writer, const struct trace_category *category);

/** Defines blank processes of the first host up to that id, unless it is defined. */
void trace_writer_reserve_process(struct trace_writer *writer, uint32_t id);

#define NOT_LISTED UINT32_MAX

/**
 * For a fresh writer: a process gets into the file only with its first track or device, or by
 * trace_writer_list_process. Until then, what is said of its sources is ignored.
 */
void trace_writer_list_lazily(struct trace_writer *writer);

/** Returns the id that a reader will know it by. */
uint32_t trace_writer_list_process(struct trace_writer *writer, uint32_t id);

/** That id, or NOT_LISTED. */
uint32_t trace_writer_listed_as(const struct trace_writer *writer, uint32_t id);

uint32_t trace_writer_process_count(const struct trace_writer *writer);

/** About how much memory its definitions and its index take. They only grow. */
size_t trace_writer_footprint(const struct trace_writer *writer);

// Each of these replaces what was said before: of that host, process or track, that device of a
// process, that source of a process, or the window.
void trace_writer_update_host(struct trace_writer *writer, uint32_t id,
                              const struct trace_host *host);
void trace_writer_update_process(struct trace_writer *writer, uint32_t id,
                                 const struct trace_process *process);
void trace_writer_update_track(struct trace_writer *writer, uint32_t id,
                               const struct trace_track *track);
void trace_writer_device(struct trace_writer *writer, const struct trace_device *device);
void trace_writer_source(struct trace_writer *writer, const struct trace_source *source);
void trace_writer_window(struct trace_writer *writer, const struct trace_window *window);

/**
 * Events may come in any order; reading needs least memory when each track is roughly by time.
 * Of two spans with the same start and end, add the inner one first.
 * An observed span joins the one before it if they touch and that is not yet written.
 */
void trace_writer_event(struct trace_writer *writer, const struct event *event);

/** Offers each later event to `takes` first, which may add it again. NULL ends that. */
void trace_writer_divert(struct trace_writer *writer,
                         bool (*takes)(void *context, const struct event *event), void *context);

/** Counts events that belong to no source and will not be in the file. The first reason is kept. */
void trace_writer_lost(struct trace_writer *writer, uint64_t count, const char *reason);

/** Writes out everything added so far, so that it survives this program's death. */
void trace_writer_flush(struct trace_writer *writer);

/** The first failure, such as a full disk, or NULL. The writer owns it. */
const struct error *trace_writer_failure(const struct trace_writer *writer);

/** Finishes the file and frees the writer, also after a failure, which it returns. */
struct error *trace_writer_close(struct trace_writer *writer);

/** Frees the writer and leaves the file unfinished. Accepts NULL. */
void trace_writer_abandon(struct trace_writer *writer);
DEFINE_SCOPED(trace_writer, trace_writer_abandon)
