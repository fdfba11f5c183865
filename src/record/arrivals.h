// The way into a capture for processes that come and go while it runs. All but open and close may
// be called from any thread, before or during capture_run, and wait for neither it nor the disk.
#pragma once

#include "record/capture.h"

/**
 * With `from_the_start`, for a job that has yet to run, recording is on for the first arrival.
 * Otherwise it begins as for attach, once the processes that were added first are prepared.
 * `options` must outlive it. It serves one capture.
 */
struct error *arrivals_open(const struct capture_options *options, bool from_the_start,
                            struct arrivals **out);

/**
 * Asks the process's probe to join in, and keeps it supplied with heartbeats. Copies the target and
 * takes over the channel, also if it returns false because the capture is over. A PID that is there
 * already has called exec.
 */
bool arrivals_add(struct arrivals *arrivals, const struct target *target, struct channel *channel);

/** For a process that the trace should list as not recorded. Takes over `why`. */
void arrivals_add_unreached(struct arrivals *arrivals, const struct target *target,
                            struct error *why);

/**
 * The job is over, which ends the capture; a lack of processes does not. `mishap` is for the trace,
 * such as "the job was killed by SIGSEGV", and NULL after a normal exit.
 */
void arrivals_end(struct arrivals *arrivals, const char *mishap);

/** Accepts NULL. */
void arrivals_close(struct arrivals *arrivals);
DEFINE_SCOPED(arrivals, arrivals_close)
