// A capture of the ranges that the job marks: which of each process's ranges goes into which file.
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct capture;
struct ranges;
struct recording;

/** NULL when out of memory. */
struct ranges *ranges_open(void);

/** Accepts NULL. */
void ranges_close(struct ranges *ranges);
DEFINE_SCOPED(ranges, ranges_close)

/** Gives the files the windows that the probes have told of. Due after each drain. */
void ranges_poll(struct capture *capture);

/** Takes the last ranges of a process that has ended. */
void ranges_part_with(struct capture *capture, const struct recording *recording);

/** How many files have a range. */
size_t ranges_begun(const struct ranges *ranges);

/** Whether as many as were asked for are whole. */
bool ranges_done(const struct capture *capture);

/** Once the probes have stopped. An error, which says what came instead, if there was no range. */
struct error *ranges_finish(struct capture *capture);
