// How long the job's steps take without a capture, timed just after one.
#pragma once

#include "record/recording.h"

/** Sets each recording's unrecorded_step, where it can be had within `patience`. */
void pace_measure(recording_list *recordings, int64_t patience);
