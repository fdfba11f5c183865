// One process's part of a capture.
#pragma once

#include "process/target.h"
#include "record/channel.h"
#include "record/decode/pool.h"
#include "record/engine.h"
#include "record/sources.h"
#include "record/steps/step_log.h"

struct capture_options;

/** A process's place in its step log. Zeroed, it is at the start. */
struct step_cursor {
    size_t next;
    int64_t next_number;
    uint32_t track;
    bool has_track, in_training_steps;
};

struct recording {
    const struct target *target;
    struct target *own_target; // the same, if it is a copy
    int64_t arrived_at;        // 0 unless it came by way of arrivals
    struct channel *channel;   // NULL if it could not be reached
    struct error *failure;     // then, why

    struct error *refusals[WIRE_SOURCE_COUNT]; // why the probe was not asked for a source

    struct trace_writer *writer;
    uint32_t host, process; // in the trace
    bool is_in_trace;       // already before the capture, so `process` is given
    bool has_step_entry;
    uint32_t sources;  // asked for
    struct feed *feed; // NULL until the probe answers
    struct pool *pool;
    struct engine_output engine;
    int64_t clock_offset;
    // Copies of what the probe said, so that they hold still while steps are chosen.
    int probe_rank;
    int64_t all_on_since;
    int64_t gone_at;     // when the process was last heard, once it is gone
    bool has_first_step; // with --steps, once some have been written
    size_t first_step;
    int64_t unrecorded_step; // the median of unrecorded_steps, if there are any
    size_t unrecorded_steps;
    struct step_cursor cursor;
    int64_t rotation_key; // with its PID, tells the process in each file; 0 without rotation
    bool called_exec;
    bool is_finished; // it ended before the capture, and all about it is written
};

typedef VECTOR(struct recording) recording_list;

/** False when out of memory. */
MUST_USE bool recording_copy_target(struct recording *recording, const struct target *target);

/** Asks its probe, if it was reached, to prepare. */
void recording_ask(struct recording *recording, const struct capture_options *options);

/** Adds the process to the trace. One that has arrived has its id already. */
void recording_enter(struct recording *recording, struct trace_writer *writer, uint32_t host);

/** Takes in what the probe has written, and notices the end of the process. Returns the bytes. */
size_t recording_poll(struct recording *recording);

/** Whether its probe is still there and has not stopped. */
bool recording_live(const struct recording *recording);

/** Whether its probe has stopped because the process exits. */
bool recording_exited(const struct recording *recording);

/** Whether its probe has stopped because it heard nothing from us. */
bool recording_gave_up(const struct recording *recording);

/** For a process that has no probe to tell. */
bool recording_process_runs(const struct recording *recording);

bool recording_has_on(const struct recording *recording, enum wire_source source);

/** Whether the source is either ready or known not to be. */
bool recording_prepared(const struct recording *recording, enum wire_source source);

/** Since when all sources have been on, on our clock; 0 if they are not yet. */
int64_t recording_since(const struct recording *recording);

/** Has the probe stop at `time` on our clock, even if we are busy then. */
void recording_set_deadline(struct recording *recording, int64_t time);

/** UNKNOWN if it has none. */
int recording_rank(const struct recording *recording);

uint64_t recording_dropped(const struct recording *recording);

/** An empty log until the probe answers. */
const struct step_log *recording_steps(const struct recording *recording);

/** Copies why the requested step entry cannot work; false if it can, or may yet. */
bool recording_step_problem(const struct recording *recording, char reason[WIRE_TEXT_SIZE]);

/** Writes what is known of the process and its sources. */
void recording_describe(const struct recording *recording);

/** Writes the spans that are still open. Returns when recording ended, at `latest` or before. */
int64_t recording_finish(struct recording *recording, int64_t latest);

/** Why it ended before it was asked to, or NULL. */
const char *recording_early_end(const struct recording *recording);

void recording_free(struct recording *recording);
