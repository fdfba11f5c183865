// Timing calls and writing their records. A wrapper may run at any time, in any state of the probe.
#pragma once

#include "probe/native/thread.h"

/** Set from the hooks' going in until they are out. */
extern _Atomic bool calls_are_timed;

/** For the probe's thread, before the hooks go in. */
void calls_begin_capture(void);

/** Lives in a wrapper's frame. The wrapper fills `call`. */
struct timed_call {
    struct os_call call;
    volatile int64_t start; // 0 if it is not timed
    bool is_nested, began_recorded;
};

// These two keep errno.
void call_begin(struct timed_call *timed);
void call_end(struct timed_call *timed);

/**
 * Tells the recorder of the calls that are under way, so that they appear even if the job is
 * killed. `is_last`: the capture ends.
 */
void calls_announce_blocked(bool is_last);
