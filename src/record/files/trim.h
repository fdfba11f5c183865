#pragma once

#include "trace/clip.h"

typedef VECTOR(struct clip_plan) clip_plans;

/** Gives each of `count` processes a plan. False when out of memory. */
MUST_USE bool clip_plans_fill(clip_plans *plans, size_t count);
void clip_plans_free(clip_plans *plans);

/**
 * Cuts the trace at `path` down to the windows of each process. Where a step ends is known only
 * afterwards, so a capture of steps records a little more than it keeps. On failure, and if it is
 * not a regular file, the trace stays as it was.
 */
struct error *trim_trace(const char *path, const struct clip_plan *plans, size_t count);
