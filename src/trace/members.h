// The files of a trace, each as a trace of its own: only that finds the blobs derived from it.
#pragma once

#include "trace/trace.h"

/** Files that share tracks count as one, which cannot be opened alone. */
size_t trace_member_count(const struct trace *trace);

/** Of a complete trace that is no part. The member's tracks are the whole's from *first_track on.
 */
struct error *trace_open_member(const struct trace *trace, size_t member, struct trace **out,
                                uint32_t *first_track);

/** What is added to the times in the file of a track with events. */
int64_t trace_track_shift(const struct trace *trace, uint32_t track);

/** What an event takes in the files, on average. */
double trace_event_bytes(const struct trace *trace);
