// The capture's side of its arrivals.
#pragma once

#include "record/arrivals.h"
#include "record/guard.h"
#include "record/outside.h"

#define SAMPLER_START_PATIENCE (5 * SECOND)

struct arrivals {
    const struct capture_options *options;
    int64_t job_started_at;  // 0 unless the capture is from the start
    int64_t recording_since; // likewise, and 0 if steps are skipped first
    struct guard guard;
    struct outside outside;
    _Atomic bool job_ended;
    char mishap[256]; // set before job_ended

    pthread_mutex_t lock; // of what follows
    enum wire_phase phase;
    recording_list waiting;
    uint32_t count; // so far; they are the trace's processes, in order
};

/** What later arrivals are asked for. After WIRE_PHASE_STOP there are none. */
void arrivals_request(struct arrivals *arrivals, enum wire_phase phase);

/** Moves those that wait to the end of the list. Returns how many that was. */
size_t arrivals_take(struct arrivals *arrivals, recording_list *recordings);
