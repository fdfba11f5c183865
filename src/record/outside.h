// The sources of a capture that are sampled from outside the job.
#pragma once

#include "host/sampling.h"
#include "record/capture.h"

/** Zeroed, it has none. */
struct outside {
    struct sampler *samplers[SOURCE_COUNT];
    uint64_t events;
};

/** Starts the samplers that are asked for, once the recordings have their ids. */
struct error *outside_open(struct outside *outside, const recording_list *recordings,
                           const struct capture_options *options);

// These three may be called from any thread.
void outside_add(struct outside *outside, const struct recording *recording);
void outside_remove(struct outside *outside, const struct recording *recording);
bool outside_has_targets(const struct outside *outside);

void outside_request(struct outside *outside, enum sampler_phase phase);

/** Whether every sampler has come that far. */
bool outside_reached(const struct outside *outside, enum sampler_phase phase);

void outside_drain(struct outside *outside, struct trace_writer *writer);

/** Ends the spans of sampled frames, as for the end of a file. */
void outside_end_frames(struct outside *outside, struct trace_writer *writer);

/** Writes the sources' statuses. Returns whether any is recorded. */
bool outside_describe(const struct outside *outside, struct trace_writer *writer);

void scoped_outside(struct outside *outside);
