// Running a sampler, for a recorder. No call waits for the sampler's own code.
#pragma once

#include "base/clock.h"
#include "host/sampler.h"
#include "trace/writer.h"

/** If a sampler of amounts begins or ends later than asked by more than this, the trace says so. */
#define SAMPLER_TOLERANCE (500 * MILLISECOND)

enum sampler_phase {
    SAMPLER_STARTING,
    SAMPLER_READY,
    SAMPLER_SAMPLING,
    SAMPLER_ENDED, // or could not start
};

/** Copies the options, and starts the thread. `source`, the name, must last. */
struct error *sampler_open(const struct sampler_type *type, const char *source,
                           const struct sampler_options *options, struct sampler **out);

/** On any thread. The process need not be in the trace yet. */
void sampler_add_target(struct sampler *sampler, struct sampler_target target);

/** Whether the sampler has dealt with all the targets that it was given. */
bool sampler_has_targets(struct sampler *sampler);

void sampler_end_target(struct sampler *sampler, uint32_t process);

/** Asks it to begin sampling, or to end. */
void sampler_request(struct sampler *sampler, enum sampler_phase phase);

enum sampler_phase sampler_phase(struct sampler *sampler);

/** Writes what is queued, always to the same writer. Returns how many events that was. */
size_t sampler_drain(struct sampler *sampler, struct trace_writer *writer);

void sampler_end_frames(struct sampler *sampler, struct trace_writer *writer);

/** Writes the source's status for each target. Returns whether it records any. */
bool sampler_describe(struct sampler *sampler, struct trace_writer *writer);

/** A thread that is stuck is left to clean up after itself. Accepts NULL. */
void sampler_close(struct sampler *sampler);
DEFINE_SCOPED(sampler, sampler_close)
