// Judges each step of a capture as it ends, and keeps the slow ones and one that is normal.
#pragma once

#include "record/files/trim.h"
#include "record/recording.h"

#define MOST_SLOW_STEPS 1000

/** Steps are counted once for all ranks. */
struct step_tally {
    uint64_t seen;
    size_t slow, incomplete; // of those kept
    int64_t median, slowest; // the median is within 1%
    int64_t slowest_number;  // of those kept; UNKNOWN if none is slow
    int64_t normal_number;   // UNKNOWN if none is
    int64_t last_end;
    bool is_full; // of events
};

struct step_sieve;

/** Takes over the writer's events. NULL when out of memory. */
struct step_sieve *step_sieve_open(recording_list *recordings, struct trace_writer *writer,
                                   int64_t threshold, size_t most_slow);

/** Accepts NULL. */
void step_sieve_close(struct step_sieve *sieve);
DEFINE_SCOPED(step_sieve, step_sieve_close)

/** Judges the steps that have ended since, and lets go of what is too old to be kept. */
void step_sieve_advance(struct step_sieve *sieve);

struct step_tally step_sieve_tally(const struct step_sieve *sieve);

/** Once the recordings have finished: writes the rest, and gives each process's kept windows. */
struct error *step_sieve_finish(struct step_sieve *sieve, clip_plans *plans);
