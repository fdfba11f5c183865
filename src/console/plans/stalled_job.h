// What an agent says of a stall, and which nodes and pods the stalled job has. The body of POST
// agent/stalls is a report as JSON, then a NUL and the evidence of the watch's diagnosis, if any.
#pragma once

#include "console/store/db.h"

/**
 * *report is {incident, time_us, end_us, title, location, pids[], pods[], job{}}, by the server's
 * clock. `job` is {name, namespace, owner, reach}, and is equal on all of a job's nodes if it has
 * the reach "name"; with "owner", but for its name. With "node" it has no other nodes.
 */
struct error *stall_report_read(const json_t *given, json_t **report);

/** Equal for the reports of one job. NULL when out of memory. */
json_t *stalled_job_key(const json_t *job, const char *node);

/**
 * By the nodes' last reports. *members is {nodes{}, pods{}}: the sets of those that run the job or
 * have just ended, each pod as NAMESPACE/NAME.
 */
struct error *stalled_job_members(struct db *db, const json_t *report, const char *node,
                                  json_t **members);

/** Adds to `ended`, by uid, those of the members and of their owner's pods that ended of late. */
struct error *stalled_job_endings(struct db *db, const json_t *report, const json_t *members,
                                  json_t *ended);
