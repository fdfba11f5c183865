// A job that starts with the probe in it: its processes, and any number of captures of them.
#pragma once

#include "base/proc.h"
#include "process/filter.h"
#include "record/arrivals.h"
#include "record/launch/environment.h"

struct supervisor;

struct supervisor_options {
    const char *const *variables; // lists such as A=B,C=D for the job; ends with NULL; may be NULL
    bool injects_cuda, injects_nvtx;
    bool traces_forks; // also between captures
};

struct error *supervisor_open(const struct supervisor_options *options, struct supervisor **out);

/** Accepts NULL. The job runs on. */
void supervisor_close(struct supervisor *supervisor);
DEFINE_SCOPED(supervisor, supervisor_close)

/** Whatever starts in its `all`, or with its `changed` variables, joins the job. */
struct environment *supervisor_environment(struct supervisor *supervisor);

/** Before it starts: such processes count as the job's, but no capture gets them. */
void supervisor_ignore(struct supervisor *supervisor, bool (*ignores)(const struct target *target));

/**
 * Starts to take processes in, on a thread of its own. `root` is the job's first, or 0 if others
 * start them. Raises our limit of open files, so call it after job_create.
 */
struct error *supervisor_start(struct supervisor *supervisor, pid_t root);

// The rest is safe from any thread.

/**
 * Gives a capture the processes that pass the filter: those that run, and those that start until
 * supervisor_take_back, before which the filter's lists must last. One capture at a time.
 */
void supervisor_lend(struct supervisor *supervisor, const struct process_filter *filter,
                     bool traces_forks, struct arrivals *arrivals);

/** Has that capture list the first process, which will never report. Takes over `why`. */
void supervisor_add_unprobed_root(struct supervisor *supervisor, char *command, struct error *why);

/** Whether it has been given any yet. */
bool supervisor_has_lent(struct supervisor *supervisor);

/** Precedes arrivals_close. An error says why the filter let no process through. */
struct error *supervisor_take_back(struct supervisor *supervisor);

/** Tells captures, this one and later ones, that the job is over: see arrivals_end. */
void supervisor_end(struct supervisor *supervisor, const char *mishap);

/** Appends the PIDs of those that run. */
bool supervisor_processes(struct supervisor *supervisor, pid_list *out);
