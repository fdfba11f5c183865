// Tells the threads that drive a job from those that mostly wait for something to do.
#pragma once

#include "analysis/calls/calls.h"

bool is_blocking_builtin(const char *name);

/** Whether a Python call's own time is spent blocked, going by its name or by its silence. */
bool is_wait(const struct trace *trace, const struct call *call);

/** The Python call in which the thread sat for all of a recording of some length, or 0. */
uint32_t silent_call(const struct trace *trace, const struct calls *calls, uint32_t track);

/**
 * Sets, by track, the busiest Python thread of each process that steps; if none steps, the busiest
 * of all; if even that one hardly works, every thread. Each trace_node is taken alone.
 */
struct error *find_driving_threads(const struct trace *trace, bool *drives_job);
