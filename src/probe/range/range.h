// Capture ranges: the job's own calls switch recording on and off, within one capture.
#pragma once

#include "probe/probe.h"
#include "probe/stream.h"

extern const struct probe_hooks range_hooks;

/** enum wire_trigger, of the running capture. */
extern _Atomic uint32_t range_trigger;

/** Precedes a capture's first tick. */
void range_begin_capture(void);

/** Whether the recorder has asked for recording, which now waits for a range. */
bool range_is_armed(void);

/** False between ranges, when hooks that slow the job are to be out. True without a trigger. */
bool range_needs_hooks(void);

/** Whether what cannot be switched at once is to be on. That outlasts a range by a little. */
bool range_keeps_recording(void);

/**
 * On the job's thread. Waits, with a bound, until the sources are on. False if no range begins: one
 * is open, or no more are wanted.
 */
bool range_enter(void);

/** On any thread. Does not wait. */
void range_leave(void);

/**
 * For a stream's writer, when an event goes unrecorded. The first time after a range, this ends the
 * spans that the stream has open. Accepts NULL.
 */
void range_pause_stream(struct stream *stream);
