// A command that runs as our child, and should not be able to tell. One to a program.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct job;

struct job_options {
    char *const *command, *const *environment;
    bool waits_for_orphans; // the job lasts until they too have ended
    /** A line for the user. */
    PRINTF_LIKE(1) void (*say)(const char *format, ...);
};

/**
 * Makes the process, which waits for job_run; so its PID can go into a file's name. Call it on the
 * main thread, after signals_hold.
 */
struct error *job_create(const struct job_options *options, struct job **out);

/**
 * On the main thread, until the job has ended: passes signals on to it, and reaps its orphans.
 * Returns its status as from waitpid, but 0 if it died of job_kill.
 */
int job_follow(struct job *job);

/** After job_follow: the signal of job_kill if the command died of it, or else 0. */
int job_killed_by(const struct job *job);

/** Accepts NULL. A command that runs is left running; one that has not begun never will. */
void job_free(struct job *job);
DEFINE_SCOPED(job, job_free)

// The rest is safe from any thread.

/** Runs the command. If that fails, the job ends with status 126 or 127. */
struct error *job_run(struct job *job);

/** In place of job_run: the job ends with status 1. */
void job_cancel(struct job *job);

pid_t job_pid(const struct job *job);

/** Ends the job on our own account: signals the command's process group, and later its orphans. */
void job_kill(struct job *job, int signal);
