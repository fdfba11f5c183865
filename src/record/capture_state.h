// What the parts of a capture share.
#pragma once

#include "base/clock.h"
#include "record/arrivals_state.h"
#include "record/files/file_series.h"
#include "record/files/output_file.h"
#include "record/files/trim.h"
#include "record/ranges.h"
#include "record/steps/step_window.h"

// Past these, the capture goes on without the sources or processes that are not there yet.
#define PYTHON_PATIENCE SECOND
#define PROBE_PATIENCE (10 * SECOND)

struct capture {
    const struct capture_options *options;
    struct outputs *outputs;    // NULL if the trace is the caller's
    struct output_file *output; // if there is one file
    struct file_series *files;  // with rotation or a trigger
    int64_t file_start;         // of the newest, with rotation
    struct arrivals *arrivals;  // may be NULL
    recording_list *recordings; // with arrivals, each poll may add, remove and move them
    clip_plans plans;           // by process; empty unless the trace is to be trimmed
    struct step_sieve *sieve;   // with slower_than
    struct ranges *ranges;      // with a trigger
    struct trace_writer *writer;
    struct guard *guard;
    struct outside *outside;
    uint32_t host;
    struct step_request step_request;
    struct trace_window window;       // its start is 0 until recording begins
    uint64_t past_events, past_drops; // of the processes that have left
    int64_t next_progress, next_flush, next_anchor;
    bool is_stopping;
    bool is_checkpoint; // this poll
    struct capture_result *result;
};

#define EACH_RECORDING(recording, capture) VECTOR_EACH (recording, (capture)->recordings)

/** Takes a capture that has its options, processes, writer, host, result and any outputs. */
struct error *capture_conduct(struct capture *capture);

// capture_members.c: processes that come and go.

void capture_take_arrivals(struct capture *capture);
void capture_retire_ended(struct capture *capture);

/** Puts the process in the trace now, even if it has no event. */
void capture_list(struct capture *capture, struct recording *recording);

/** All but those that may turn out to be a script's short commands. */
void capture_list_lasting(struct capture *capture);

/** Whether it is meant to go on until the job ends or the user says so. */
bool capture_is_open_ended(const struct capture *capture);

/** Notes the end of a process that matters, if it was untimely. */
void capture_note_end_of(struct capture *capture, const struct recording *recording);

/** Writes what is left of it, up to `latest`. */
void capture_finish_recording(struct capture *capture, struct recording *recording, int64_t latest);

// capture_poll.c: starting, following and stopping the probes and samplers.

/** The first reason stands. */
PRINTF_LIKE(2) void capture_note_ending(struct capture *capture, const char *format, ...);

bool capture_has_probe(const struct capture *capture);
bool capture_job_ended(const struct capture *capture);
bool capture_must_end(const struct capture *capture);

/** A process that has shown no sign of stepping, or has ended, is not waited for. */
bool capture_awaits(const struct recording *recording);

/** Of the trace, or NULL. */
const struct error *capture_failure(const struct capture *capture);

void capture_describe_all(struct capture *capture);
void capture_write_anchor(struct capture *capture);

/** Until every live process meets the condition, or for as long as `patience`. */
void capture_wait_for_all(struct capture *capture, bool (*condition)(const struct recording *),
                          int64_t patience);
/** Until options->start_at, unless the capture must end first. */
void capture_wait_for_start(struct capture *capture);

void capture_wait_for_samplers(struct capture *capture, enum sampler_phase phase, int64_t patience);

/** Now, or the start of a job that was launched for this capture: from when time and steps count.
 */
int64_t capture_origin(const struct capture *capture);

void capture_start_recording(struct capture *capture);
struct capture_progress capture_poll_and_show(struct capture *capture);
void capture_stop_recording(struct capture *capture);

// capture_files.c: with a series of files, after each drain.

void capture_find_windows(struct capture *capture);
void capture_route_events(struct capture *capture);

/** Whether a probe has switched off, so that empty files would take the place of good ones. */
bool capture_rotates_in_vain(const struct capture *capture);

// capture_steps.c: a capture by steps.

struct step_range capture_chosen_steps(const struct capture *capture,
                                       const struct recording *recording);

/** An error if no process can follow the function that the user named. */
struct error *capture_check_step_entry(const struct capture *capture);

/** The likely cause, and a remedy. */
const char *capture_why_no_steps(const struct capture *capture);

struct error *capture_record_steps(struct capture *capture);

/** Writes the wanted steps. Returns false if there are none, and so nothing to trim to. */
bool capture_write_chosen_steps(struct capture *capture);

/** Notes a process with too few steps, or with none although it was named and is no launcher. */
void capture_note_unawaited(struct capture *capture);

// capture_slow.c: a capture of the slow steps alone.

struct error *capture_record_slow_steps(struct capture *capture);

/** Writes the rest of what is kept, and the note that says so. */
void capture_write_slow_steps(struct capture *capture);
