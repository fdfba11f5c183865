// What `profile` and `launch` share: a command that runs under a supervisor.
#pragma once

#include "cli/capture_flags.h"
#include "record/files/outputs.h"
#include "record/launch/job.h"
#include "record/launch/supervisor.h"

struct launched {
    struct supervisor *supervisor;
    struct error *unprobed; // why the command takes no probe; may be NULL
    struct job *job;
    _Atomic bool has_run, has_ended;
};

/**
 * Fills a zeroed `launched`, whose command waits for launched_run. Call it on the main thread
 * before any other starts: from now on, signals are the job's. So are standard input and, unless
 * --stats asks for it, standard output, which becomes our standard error.
 */
struct error *launched_open(const struct capture_request *request, enum flag_verb verb,
                            struct launched *launched);
void scoped_launched(struct launched *launched);

/** In its place, for processes that others start: a supervisor that is not started, and no job. */
struct error *launched_supervise(const struct capture_request *request, enum flag_verb verb,
                                 struct launched *launched);

/** If it fails, launched_follow gives 126 or 127. */
struct error *launched_run(struct launched *launched);

/** On the main thread, until the job has ended. Returns its status, as from waitpid. */
int launched_follow(struct launched *launched);

/** Whether we are one rank of many, as under mpirun, that the filters leave out. -1 is no rank. */
bool launched_is_left_out(const struct capture_request *request, int *rank);

/** The files of a capture. The caller may add to it. */
struct output_request launched_output(struct launched *launched,
                                      const struct capture_request *request);

/**
 * One capture, from its delay to its --kill, on a thread other than the main one. If the command
 * has yet to run, it does so recorded, or is cancelled if the trace cannot be made. The caller
 * closes *outputs, which starts as NULL and stays so if no file was made.
 */
struct error *launched_record(struct launched *launched, const struct capture_request *request,
                              const struct output_request *output, struct outputs **outputs,
                              struct capture_result *result);

/** Exits or dies as the job did. */
_Noreturn void launched_end_as(int status);
