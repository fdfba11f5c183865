// The files of one rotating capture, read as one recording.
#pragma once

#include "trace/trace.h"

/** A process's argument: a text that it has in each of those files, and no other process has. */
#define ROTATION_KEY "rotation_key"

/**
 * Makes one process of each that goes on from one file into another whose window touches it. For a
 * trace whose files are all added, and not yet aligned. False when out of memory.
 */
MUST_USE bool trace_join_rotated(struct trace *trace);
