// The steps from a census to the examinees, in their order. Each fills more of the residents.
#pragma once

#include "diagnose/examiners.h"
#include "diagnose/jobs/census.h"

/** Sets is_named and is_chosen, and notes the gaps in the search. */
struct error *residents_choose(struct examination *examination, struct census *census,
                               const struct job_choice *choice);

/** The same for jobs that may yet come, adding to those chosen. Each target is one name. */
void residents_follow(struct census *census, const struct job_choice *choice, bool wants_all);

/** Sets ranks and roles. Only the chosen have their memory read for that. */
bool residents_cast(struct census *census);

/** Sets the job of all that take part. False when out of memory, as above. */
bool residents_name_jobs(struct census *census);

/** Notes "absent" for the chosen jobs. Gives a rank to a worker that can have only one. */
void residents_note_absent(struct examination *examination, struct census *census);

/** It runs Python or computes, and is neither ours nor one of the GPUs' daemons. */
bool resident_could_be_in_job(const struct resident *resident);

/** torchrun, mpirun and their like. */
bool resident_is_known_launcher(const struct resident *resident);

/** The outermost process that was given the worker's rank: itself, or a script around it. */
const struct resident *resident_outermost(const struct resident *worker);

static inline bool resident_is_worker(const struct resident *resident)
{
    return resident->takes_part && resident->role == ROLE_WORKER;
}
