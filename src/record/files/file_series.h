// A capture that is saved in several files, each with a window of time. Events are written to one
// writer, and routed from there: a host span is cut to each window that it meets, and GPU work goes
// whole with its launch.
#pragma once

#include "record/files/outputs.h"
#include "trace/clip.h"

#define ALL_PROCESSES UINT32_MAX

struct file_series;

/**
 * With `kept`, for rotation, the windows touch, no event is discarded, and only so many files stay.
 * With 0, what is outside the windows is discarded.
 */
struct error *file_series_open(struct outputs *outputs, size_t kept, struct file_series **out);

/** Leaves the open files unfinished. Accepts NULL. */
void file_series_free(struct file_series *series);
DEFINE_SCOPED(file_series, file_series_free)

struct trace_writer *file_series_writer(struct file_series *series);

/**
 * Sets or changes a process's window in a file, which counts from 0 and is made if need be. Its end
 * is INT64_MAX while it is open. A process without one has the hull of the others.
 */
void file_series_window(struct file_series *series, size_t file, uint32_t process,
                        struct clip_window window);

/** Why the file's window ended early. The first reason stands. */
PRINTF_LIKE(3)
void file_series_note(struct file_series *series, size_t file, const char *format, ...);

/** The first `count` files have their last windows, and may be closed once late events are in. */
void file_series_close_until(struct file_series *series, size_t count);

/** How many files were begun. */
size_t file_series_count(const struct file_series *series);

// The rest is for the capture's polling.

/** Lists a process in the files whose windows end after its arrival. */
void file_series_include(struct file_series *series, uint32_t process, int64_t arrived_at);

/** It has ended, and is forgotten once no file needs it. */
void file_series_part_with(struct file_series *series, uint32_t process);

/** Moves the events that have been written into their files, whose windows must be known by now. */
void file_series_route(struct file_series *series);

/** Whether it is time to close the oldest open file, and when its window ends. */
bool file_series_is_due(const struct file_series *series, bool expects_gpu_work, int64_t *end);

/** Gives the oldest open file its part of a span that has yet to end. */
void file_series_add_running(struct file_series *series, const struct event *span);

void file_series_close_oldest(struct file_series *series);

/** The drops that no file counts yet go to the newest. */
void file_series_claim_drops(struct file_series *series);

/** Brings the open files up to date on the disk. */
void file_series_flush(struct file_series *series);

/** Closes all files. An open window ends at `end`, and the last file gets the note. */
void file_series_finish(struct file_series *series, int64_t end, const char *note);

/** The first failure, or NULL. The series owns it. */
const struct error *file_series_failure(const struct file_series *series);
