// A rolling buffer in front of a trace's writer. It holds each event until it is known whether its
// time is wanted, and passes on only those that may be; trimming the file makes the cut exact.
#pragma once

#include "trace/clip.h"

struct rolling;

/** Diverts the writer's events, of which it holds at most `capacity`. NULL when out of memory. */
struct rolling *rolling_open(struct trace_writer *writer, size_t capacity);

/** Releases what is still held, and gives the writer its events back. Accepts NULL. */
void rolling_close(struct rolling *rolling);
DEFINE_SCOPED(rolling, rolling_close)

/** False when out of memory. */
MUST_USE bool rolling_want(struct rolling *rolling, struct clip_window window);

/** No more will be wanted before `horizon`. */
void rolling_release(struct rolling *rolling, int64_t horizon);

/** A window that is wanted from before this time on lacks events. */
int64_t rolling_discarded_until(const struct rolling *rolling);

uint64_t rolling_passed_on(const struct rolling *rolling);
