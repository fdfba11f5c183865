// Threads that were already blocked when the probe's hooks went in, and so never passed through
// them. They are watched through /proc until they wake.
#pragma once

#include "record/decode/open_spans.h"

/** Zeroed, with `open.feed` set, there are none. */
struct sleepers {
    struct open_spans open;
    VECTOR(struct sleeper) all;
    int64_t since, next_look;
};

/** Finds them, but for the threads, by their own ids, that `known` has. The hooks are in `since`.
 */
void sleepers_find(struct sleepers *sleepers, int64_t since, const struct map *known);

/** The probe has seen a call of this thread that began at `start`, on the trace's clock. */
void sleepers_note_call(struct sleepers *sleepers, uint32_t tid, int64_t start);

/** Ends the spans of those that have woken. */
void sleepers_look(struct sleepers *sleepers);

/** Writes the rest, with their stacks. */
void sleepers_finish(struct sleepers *sleepers, int64_t time);

void sleepers_free(struct sleepers *sleepers);
