// Carrying out the recorder's requests, for the files that run the probe's life.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Held across calls into hooks. A job's thread may hold what a hook waits for, so it gives up. */
bool control_lock_within(int64_t patience);
void control_lock(void);
void control_unlock(void);

/** Around a fork, in the parent and the child alike: it waits for probe_allow_fork. */
void control_begin_fork(void);
void control_end_fork(void);

// These need the lock.

/** Follows the request, and ticks. The recorder has given no sign for `silence`. */
void control_tend(int64_t silence);

/** Whether the request is for a capture that control_tend has yet to see. */
bool control_has_news(void);

/** Ends all recording, on the thread that calls exit(). */
void control_retire(void);

/** In a forked child: switches every source off, and makes the locks anew. */
void control_in_child(void);

/** Then, if the child has new shared memory: readies it for captures of its own. */
void control_restart(void);
